// What the binding files share. Only this folder knows Python; the kernels above it don't.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/shared_ptr.h>

#include <chrono>

#include "core/arrow_type.h"
#include "python/numpy.h"

namespace feedline {

// A contiguous, read-only, one-dimensional input.
template <class T>
using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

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

// Runs `work`, and adds the time that it takes to `seconds`.
template <class Work>
void timed(double& seconds, Work work) {
  const auto started = std::chrono::steady_clock::now();
  work();
  seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

// A batch that is decoded by whoever first needs it, as a part of a longer native call.
struct LazyBatch : std::enable_shared_from_this<LazyBatch> {
  virtual ~LazyBatch() = default;
  // Where its bytes are. This must come first, and after that of the batch before it.
  virtual void find() {}
  virtual std::shared_ptr<ArrowBatch> decode() = 0;
  // As those of a `Task`.
  virtual bool is_divisible() const { return false; }
  virtual void assist() noexcept {}

  std::shared_ptr<ArrowBatch> get() {
    if (!batch) timed(seconds, [&] { batch = decode(); });
    return batch;
  }

  std::shared_ptr<ArrowBatch> batch;
  double seconds = 0, assisted_seconds = 0;
  double read_seconds = 0;  // A part of those two.
};

// Each binding file defines one of these at namespace scope to add its part of the module.
struct Binding {
  // Classes that others derive from must be bound before those.
  explicit Binding(void (*bind)(nb::module_&), bool has_base_classes = false);
};

}  // namespace feedline
