#include "records/varints.h"

#include <array>

#if defined(__x86_64__)
#include <immintrin.h>

namespace feedline {
namespace {

// By the bytes among 8 at which varints start: a shuffle that puts 4 bytes from each in a lane.
alignas(32) constexpr auto kShuffles = [] {
  std::array<std::array<uint32_t, 8>, 256> shuffles{};
  for (uint32_t starts = 0; starts < 256; ++starts) {
    for (uint32_t byte = 0, lane = 0; byte < 8; ++byte) {
      if (starts >> byte & 1) shuffles[starts][lane++] = 0x03020100 + byte * 0x01010101;
    }
  }
  return shuffles;
}();

// Whether there are `ends`, and the varints up to the last of them have at most 4 bytes each.
bool are_small(uint64_t ends) {
  const uint64_t pairs = ends | ends >> 1, near_an_end = pairs | pairs >> 2;
  return ends && !(~near_an_end << __builtin_clzll(ends));
}

}  // namespace

__attribute__((target("avx2,bmi2,popcnt"))) void take_small_varints(Bytes& run, uint64_t*& out) {
  const uint8_t* at = run.begin;
  uint64_t* next = out;
  while (at < run.end) {
    const uint64_t ends = varint_ends(at, run.end - at);
    if (!are_small(ends)) break;
    const int size = 64 - __builtin_clzll(ends);
    uint64_t starts = _bzhi_u64(2 * ends + 1, size);
    for (int i = 0; starts; ++i, starts >>= 8) {
      const __m256i bytes =
          _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(at + 8 * i)),
                              _mm256_load_si256((const __m256i*)&kShuffles[starts & 0xFF]));
      const __m256i last = _mm256_andnot_si256(bytes, _mm256_set1_epi8(-128));
      const __m256i sevens =
          bytes & _mm256_add_epi32(last, _mm256_set1_epi32(-1)) & _mm256_set1_epi8(0x7F);
      const __m256i values = _mm256_madd_epi16(
          _mm256_maddubs_epi16(_mm256_set1_epi16(-0x7FFF), sevens), _mm256_set1_epi32(0x40000001));
      _mm256_storeu_si256((__m256i*)next, _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)));
      _mm256_storeu_si256((__m256i*)next + 1,
                          _mm256_cvtepu32_epi64(_mm256_extracti128_si256(values, 1)));
      next += __builtin_popcount(starts & 0xFF);
    }
    at += size;
  }
  run.begin = at, out = next;
}

}  // namespace feedline
#endif
