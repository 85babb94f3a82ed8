#include "parquet/spreading.h"

#include "core/cpu.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace feedline {

#if defined(__x86_64__)
// Eight words of four bytes at a time. A wider value is two of them.
__attribute__((target("avx2"))) static int64_t spread_avx2(const uint8_t*& dense, size_t width,
                                                           const uint8_t* is_there, int64_t size,
                                                           uint8_t* out) {
  const uint8_t* next = dense;
  const int64_t step = 32 / width;
  const bool streams = size >= kStreamedValues && !to_next_line(out);
  int64_t row = 0;
  for (; row + step <= size; row += step, out += 32) {
    __m128i flags = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(is_there + row));
    if (width == 8) flags = _mm_unpacklo_epi8(flags, flags);
    const uint64_t ones = _mm_cvtsi128_si64(flags), sums = ones * 0x0101010101010101;
    const __m256i places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(sums - ones));
    const __m256i words = _mm256_permutevar8x32_epi32(
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(next)), places);
    const __m256i spaced = _mm256_sign_epi32(words, _mm256_cvtepu8_epi32(flags));
    streams ? _mm256_stream_si256(reinterpret_cast<__m256i*>(out), spaced)
            : _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), spaced);
    next += 4 * (sums >> 56);
  }
  if (streams) finish_streaming();
  dense = next;
  return row;
}
#endif

int64_t spread_quickly([[maybe_unused]] const uint8_t*& dense, [[maybe_unused]] size_t width,
                       [[maybe_unused]] const uint8_t* is_there, [[maybe_unused]] int64_t size,
                       [[maybe_unused]] uint8_t* out) {
#if defined(__x86_64__)
  if (width >= 4 && has_avx2()) return spread_avx2(dense, width, is_there, size, out);
#endif
  return 0;
}

}  // namespace feedline
