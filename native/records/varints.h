// Varints decoded a word at a time. These read past the end, so input needs `Buffer::kSlack`.
#pragma once

#include "core/cpu.h"
#include "records/wire.h"

namespace feedline {

constexpr uint64_t kHighBits = 0x8080808080808080;

// The chosen bits, side by side. Only for processors where `has_fast_pext()`.
inline uint64_t extract(uint64_t word, [[maybe_unused]] uint64_t chosen) {
#if defined(__x86_64__)
  // Assembly, since the intrinsic would need BMI2 switched on for every caller.
  asm("pext %2, %1, %0" : "=r"(word) : "r"(word), "r"(chosen));
#endif
  return word;
}

// Joins the low seven bits of each byte.
template <bool kPext>
inline uint64_t squeeze(uint64_t word) {
  if constexpr (kPext) return extract(word, ~kHighBits);
  word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
  word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
  return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

// The bits up to and including the lowest one that is set; all of them if none is.
inline uint64_t through_lowest(uint64_t bits) { return bits ^ (bits - 1); }

// One bit for each of the first `size` bytes (at most 64) that ends a varint.
inline uint64_t varint_ends(const uint8_t* at, size_t size) {
  uint64_t ends = 0;
  for (int i = 0; i < 8; ++i) {
    ends |= ((~load<uint64_t>(at + 8 * i) & kHighBits) * 0x0002040810204081 >> 56) << 8 * i;
  }
  return size < 64 ? ends & ((uint64_t{1} << size) - 1) : ends;
}

// Finding the ends first leaves no branch on each value's length to mispredict.
template <bool kPext>
inline void append_varints(Bytes run, Buffer& values) {
  uint64_t* const first = values.room<uint64_t>(8 * run.size());
  uint64_t* out = first;
  for (const uint8_t* at = run.begin; at < run.end;) {
    const uint8_t* block = at;
    uint64_t ends = varint_ends(block, run.end - block);
    if (!ends) throw Malformed{};
    for (; ends; ends &= ends - 1) {
      const uint8_t* last = block + __builtin_ctzll(ends);
      uint64_t word = load<uint64_t>(at);
      uint64_t value = squeeze<kPext>(word & through_lowest(~word & kHighBits));
      if (last - at >= 8) {
        if (last - at >= 10) throw Malformed{};
        value |= uint64_t(at[8] & 0x7F) << 56 | uint64_t(at[8] >> 7 & at[9]) << 63;
      }
      *out++ = value;
      at = last + 1;
    }
  }
  values.advance(8 * (out - first));
}

}  // namespace feedline
