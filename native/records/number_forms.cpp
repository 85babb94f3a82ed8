#include "records/number_forms.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define FEEDLINE_AVX2 __attribute__((target("avx2")))

namespace feedline {
namespace {

FEEDLINE_AVX2 inline __m256i each(uint64_t word) { return _mm256_set1_epi64x(word); }

// These give the numbers, and bits that are set only for fields that are not one short number.
FEEDLINE_AVX2 inline __m256i read_four(__m256i heads, __m256i words, uint32_t* out) {
  const __m256i lows =
      _mm256_permutevar8x32_epi32(words, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm256_castsi256_si128(lows));
  return (heads ^ each(run_head(Kind::kFloat, 4) << 16)) & each(kRunHeadBits << 16);
}

FEEDLINE_AVX2 inline __m256i read_four(__m256i heads, __m256i words, uint64_t* out) {
  const __m256i sizes = _mm256_srli_epi64(heads, 56);
  const __m256i beyond = _mm256_sllv_epi64(each(~uint64_t{0}), _mm256_slli_epi64(sizes, 3));
  const __m256i highs = _mm256_andnot_si256(beyond, each(kHighBits));
  const __m256i sevens = _mm256_andnot_si256(beyond, words) & each(~kHighBits);
  const __m256i halves = _mm256_madd_epi16(_mm256_maddubs_epi16(_mm256_set1_epi16(-0x7FFF), sevens),
                                           _mm256_set1_epi32(0x40000001));
  const __m256i upper = _mm256_slli_epi64(_mm256_srli_epi64(halves, 32), 28);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), (halves & each(0xFFFFFFFF)) | upper);

  constexpr int64_t kFirst = 0x0780078007808080, kSecond = 0x0F800F800F808080;
  const __m256i lengths =
      _mm256_shuffle_epi8(heads, _mm256_setr_epi64x(kFirst, kSecond, kFirst, kSecond));
  const __m256i expected = lengths + each(run_head(Kind::kInt64, 0) << 16);
  return ((heads ^ expected) & each(kRunHeadBits << 16)) |
         ((sizes - each(1)) & each(~uint64_t{7})) | ((words & highs) ^ _mm256_srli_epi64(highs, 8));
}

template <class Word>
FEEDLINE_AVX2 bool read_fours(const uint8_t* const* fields, size_t stride, size_t count, Word* out,
                              uint64_t& tagged) {
  // The head of a field then ends a word, and its number starts the next.
  auto pair = [=](size_t low) FEEDLINE_AVX2 {
    return _mm256_set_m128i(load<__m128i>(fields[(low + 2) * stride] - 2),
                            load<__m128i>(fields[low * stride] - 2));
  };
  uint64_t flags = 0;
  for (size_t i = count; i;) {
    i -= 4;
    const __m256i even = pair(i), odd = pair(i + 1), heads = _mm256_unpacklo_epi64(even, odd);
    const __m256i wrong = read_four(heads, _mm256_unpackhi_epi64(even, odd), out + i);
    if (!_mm256_testz_si256(wrong, wrong)) return false;
    flags = flags << 4 | _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_slli_epi64(heads, 43)));
  }
  tagged = flags;
  return true;
}

}  // namespace

template <class Word>
bool read_short_numbers(const uint8_t* const* fields, size_t stride, size_t count, Word* out,
                        uint64_t& tagged) {
  return count % 4 == 0 && read_fours(fields, stride, count, out, tagged);
}

template bool read_short_numbers(const uint8_t* const*, size_t, size_t, uint32_t*, uint64_t&);
template bool read_short_numbers(const uint8_t* const*, size_t, size_t, uint64_t*, uint64_t&);

}  // namespace feedline
#endif
