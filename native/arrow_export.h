// Hands buffers over to Arrow through its C data interface.
#pragma once

#include <vector>

#include "arrow_abi.h"
#include "buffer.h"

namespace feedline {

struct Owned {
  std::vector<Buffer> buffers;
  std::vector<const void*> addresses;
  std::vector<ArrowArray> children;
  std::vector<ArrowArray*> child_addresses;
};

// Starts an array that owns `validity` and `buffers`; the caller fills in its children.
template <class... Buffers>
void start_array(ArrowArray* array, int64_t length, int64_t nulls, size_t children, Buffer validity,
                 Buffers... buffers) {
  auto* owned = new Owned;
  owned->buffers.push_back(nulls ? std::move(validity) : Buffer());
  (owned->buffers.push_back(std::move(buffers)), ...);
  for (const Buffer& buffer : owned->buffers) owned->addresses.push_back(buffer.data());
  owned->children.resize(children);
  for (ArrowArray& child : owned->children) owned->child_addresses.push_back(&child);

  *array = {};
  array->length = length;
  array->null_count = nulls;
  array->n_buffers = owned->addresses.size();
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
