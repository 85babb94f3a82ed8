// Parquet stores only the values that are there, and a column has a place for each row.
#pragma once

#include "core/buffer.h"

namespace feedline {

// A leaf that decodes so many at once writes them past the caches: the other leaves come between.
constexpr int64_t kStreamedValues = 2048;

// Does the first rows of `spread` for an `absent` of 0, if the processor has a fast way, and
// returns how many. `dense` is moved on.
int64_t spread_quickly(const uint8_t*& dense, size_t width, const uint8_t* is_there, int64_t size,
                       uint8_t* out);

// Puts the values at the places that `is_there` marks, and `absent` at the others.
template <class T>
Buffer spread(Buffer dense, const uint8_t* is_there, int64_t size, T absent) {
  if (!is_there) return dense;
  Buffer spaced(size * sizeof(T));
  dense.room(0);
  const uint8_t* rest = dense.data();
  int64_t row = absent ? 0 : spread_quickly(rest, sizeof(T), is_there, size, spaced.data());
  const T* next = reinterpret_cast<const T*>(rest);
  for (T* out = spaced.data<T>(); row < size; ++row) {
    const T mask = -T(is_there[row]);
    out[row] = (*next & mask) | (absent & ~mask);
    next += is_there[row];
  }
  return spaced;
}

}  // namespace feedline
