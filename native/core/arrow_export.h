// Hands buffers over to Arrow through its C data interface.
#pragma once

#include <initializer_list>

#include "core/arrow_abi.h"
#include "core/column.h"

namespace feedline {

// Starts an array that keeps its buffers alive. The caller fills in its children.
void start_array(ArrowArray* array, int64_t length, int64_t nulls, size_t children,
                 std::initializer_list<Shared<void>> buffers);

template <class... Buffers>
void start_array(ArrowArray* array, int64_t length, int64_t nulls, size_t children, Buffer validity,
                 Buffers... buffers) {
  start_array(array, length, nulls, children,
              {nulls ? shared<uint8_t>(std::move(validity)) : nullptr,
               shared<uint8_t>(std::move(buffers))...});
}

}  // namespace feedline
