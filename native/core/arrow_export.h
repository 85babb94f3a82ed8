// Hands buffers over to Arrow through its C data interface.
#pragma once

#include <array>
#include <vector>

#include "core/arrow_abi.h"
#include "core/buffer.h"

namespace feedline {

struct Owned {
  std::array<Buffer, 3> buffers;
  std::array<const void*, 3> addresses;
  std::vector<ArrowArray> children;
  std::vector<ArrowArray*> child_addresses;
};

// Starts an array that owns `validity` and `buffers`; the caller fills in its children.
template <class... Buffers>
void start_array(ArrowArray* array, int64_t length, int64_t nulls, size_t children, Buffer validity,
                 Buffers... buffers) {
  auto* owned =
      new Owned{{nulls ? std::move(validity) : Buffer(), std::move(buffers)...}, {}, {}, {}};
  for (size_t i = 0; i < 3; ++i) owned->addresses[i] = owned->buffers[i].data();
  owned->children.resize(children);
  for (ArrowArray& child : owned->children) owned->child_addresses.push_back(&child);

  *array = {};
  array->length = length;
  array->null_count = nulls;
  array->n_buffers = 1 + sizeof...(buffers);
  array->buffers = owned->addresses.data();
  array->n_children = children;
  array->children = owned->child_addresses.data();
  array->private_data = owned;
  array->release = [](ArrowArray* released) {
    auto* held = static_cast<Owned*>(released->private_data);
    for (ArrowArray& child : held->children) {
      if (child.release) child.release(&child);
    }
    delete held;
    released->release = nullptr;
  };
}

}  // namespace feedline
