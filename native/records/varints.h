// Varints decoded a word at a time. These read past the end, so input needs `Buffer::kSlack`.
#pragma once

#include "core/cpu.h"
#include "records/wire.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace feedline {

constexpr uint64_t kHighBits = 0x8080808080808080;

// Joins the low seven bits of each byte. `kPext` is only for processors where `has_fast_pext()`.
template <bool kPext>
inline uint64_t squeeze(uint64_t word) {
#if defined(__x86_64__)
  if constexpr (kPext) {
    // Assembly, since the intrinsic would need BMI2 switched on for every caller.
    asm("pext %2, %1, %0" : "=r"(word) : "r"(word), "r"(~kHighBits));
    return word;
  }
#endif
  word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
  word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
  return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

template <bool kPext>
inline uint64_t count_bits(uint64_t word) {
#if defined(__x86_64__)
  if constexpr (kPext) {
    asm("popcnt %0, %0" : "+r"(word) : : "cc");
    return word;
  }
#endif
  return __builtin_popcountll(word);
}

// One bit for each of the first `size` bytes (at most 64) that ends a varint.
inline uint64_t varint_ends(const uint8_t* at, size_t size) {
  uint64_t goes_on = 0;
#if defined(__SSE2__)
  for (int i = 0; i < 4; ++i) {
    goes_on |= uint64_t(_mm_movemask_epi8(load<__m128i>(at + 16 * i))) << 16 * i;
  }
#else
  for (int i = 0; i < 8; ++i) {
    goes_on |= ((load<uint64_t>(at + 8 * i) & kHighBits) * 0x0002040810204081 >> 56) << 8 * i;
  }
#endif
  return size < 64 ? ~goes_on & ((uint64_t{1} << size) - 1) : ~goes_on;
}

// The varint at `at`, which is known to end within 8 bytes.
template <bool kPext>
inline uint64_t short_varint(const uint8_t* at) {
  const uint64_t word = load<uint64_t>(at), ends = ~word & kHighBits;
  return squeeze<kPext>(word & (ends ^ (ends - 1)));
}

// The varint at `at`, which is known to have 9 or 10 bytes.
template <bool kPext>
inline uint64_t long_varint(const uint8_t* at) {
  return squeeze<kPext>(load<uint64_t>(at)) | uint64_t(at[8] & 0x7F) << 56 |
         uint64_t(at[8] >> 7 & at[9]) << 63;
}

// Takes varints off the run, eight at a time, for as long as all have at most 4 bytes. Only for
// processors where `has_avx2()`.
void take_small_varints(Bytes& run, uint64_t*& out);

// Finding the ends first leaves no branch on each value's length to mispredict.
template <bool kPext>
inline void append_varints(Bytes run, Buffer& values) {
  uint64_t* const first = values.room<uint64_t>(8 * run.size());
  uint64_t* out = first;
  while (true) {
#if defined(__x86_64__)
    if (kPext || has_avx2()) take_small_varints(run, out);
#endif
    if (!run.size()) break;
    const uint8_t *at = run.begin, *const after = at + 1;
    uint64_t ends = varint_ends(at, run.size()), *next_value = out;
    if (!ends) throw Malformed{};
    for (; ends; ends &= ends - 1) {
      const uint8_t* const next = after + __builtin_ctzll(ends);
      if (next - at > 10) throw Malformed{};
      *next_value++ = next - at > 8 ? long_varint<kPext>(at) : short_varint<kPext>(at);
      at = next;
    }
    run.begin = at, out = next_value;
  }
  values.advance(8 * (out - first));
}

}  // namespace feedline
