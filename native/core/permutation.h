// Shuffles. Saved states rely on these exact orders, so the algorithm must not change.
#pragma once

#include "core/buffer.h"

namespace feedline {

// Fisher and Yates's shuffle, inside out, on SplitMix64. Its bias is below count / 2^64.
inline Buffer permutation(size_t count, uint64_t state) {
  Buffer buffer(count * sizeof(int64_t));
  int64_t* order = buffer.data<int64_t>();
  for (size_t i = 0; i < count; ++i) {
    uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    size_t other = static_cast<unsigned __int128>(bits ^ bits >> 31) * (i + 1) >> 64;
    order[i] = i;
    std::swap(order[i], order[other]);
  }
  return buffer;
}

}  // namespace feedline
