// What the binding files share. Only this folder knows Python; the kernels above it don't.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/shared_ptr.h>

#include <chrono>
#include <functional>
#include <optional>

#include "core/arrow_type.h"
#include "core/buffer.h"
#include "records/frames.h"

namespace feedline {

namespace nb = nanobind;

// A contiguous, read-only, one-dimensional input.
template <class T>
using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Hands a buffer to NumPy, which then owns it.
template <class T>
nb::ndarray<nb::numpy, T> to_numpy(Buffer buffer) {
  buffer.room(0);
  auto* owned = new Buffer(std::move(buffer));
  nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<Buffer*>(held); });
  return {owned->data<T>(), {owned->size() / sizeof(T)}, owner};
}

// Runs `work` with the GIL released.
template <class Work>
auto unlocked(Work work) {
  nb::gil_scoped_release release;
  return work();
}

// An empty Arrow array, and the capsule that owns it.
inline std::pair<ArrowArray*, nb::capsule> new_arrow_array() {
  auto* array = new ArrowArray{};
  return {array, nb::capsule(array, "arrow_array", [](void* held) noexcept {
            auto* owned = static_cast<ArrowArray*>(held);
            if (owned->release) owned->release(owned);
            delete owned;
          })};
}

// A record batch that is being made, and is released unless it is handed on.
struct DraftBatch {
  ArrowArray array{};
  ~DraftBatch() {
    if (array.release) array.release(&array);
  }
  std::shared_ptr<ArrowBatch> finish() { return std::make_shared<ArrowBatch>(&array); }
};

// Finds frames in bytes that are yet to be read, as a part of the call that reads them.
struct FrameSearch {
  Flat<uint8_t> data;
  size_t most, byte_limit;
  std::optional<FrameScan> found = {};

  void run() { found = scan_frames({data.data(), data.data() + data.size()}, most, byte_limit); }
};

// A record of a `LazyBatch` has a fault.
struct Unsound : std::exception {};

// A batch that is decoded by whoever first needs it, as a part of a longer native call.
struct LazyBatch {
  std::shared_ptr<ArrowBatch> get() {
    if (batch) return batch;
    const auto started = std::chrono::steady_clock::now();
    batch = decode();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    return batch;
  }

  std::function<std::shared_ptr<ArrowBatch>()> decode;
  std::shared_ptr<ArrowBatch> batch = nullptr;
  double seconds = 0;
};

// Each binding file defines one of these at namespace scope to add its part of the module.
struct Binding {
  explicit Binding(void (*bind)(nb::module_&));
};

}  // namespace feedline
