// Instructions beyond the baseline, chosen at run time so that one build runs anywhere.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the kernels load little-endian words");

namespace feedline {

// Set by the tests, to run the portable kernels on a processor that has the fast ones.
inline std::atomic<bool> portable_only{false};

inline bool has_crc32c() {
#if defined(__x86_64__)
  return !portable_only && __builtin_cpu_supports("sse4.2");
#elif defined(__ARM_FEATURE_CRC32)
  return !portable_only;
#else
  return false;
#endif
}

// And BMI2, which came with it.
inline bool has_avx2() {
#if defined(__x86_64__)
  return !portable_only && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

inline bool has_fast_pext() {
#if defined(__x86_64__)
  // AMD's processors before Zen 3 run PEXT in microcode, slower than the portable shifts.
  return has_avx2() && !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

// Whether `bit_field` may be used.
inline bool has_bit_field() {
#if defined(__x86_64__)
  return !portable_only && __builtin_cpu_supports("bmi");
#else
  return !portable_only;
#endif
}

// So many bits of a word, fewer than 64, from `start` on.
inline uint64_t bit_field(uint64_t word, uint64_t start, uint64_t bits) {
#if defined(__x86_64__)
  uint64_t field;
  asm volatile("bextr %2, %1, %0" : "=r"(field) : "r"(word), "r"(bits << 8 | start) : "cc");
  return field;
#else
  return word >> start & ((uint64_t{1} << bits) - 1);
#endif
}

template <class T>
inline T load(const void* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Bytes are counted in a byte, so many at a time, which makes for the widest vectors.
constexpr int64_t kCountedAtOnce = 240;

inline int64_t count_of(const uint8_t* bytes, int64_t size, uint8_t wanted) {
  int64_t count = 0;
  for (int64_t first = 0; first < size; first += kCountedAtOnce) {
    const int64_t stop = std::min(first + kCountedAtOnce, size);
    uint8_t some = 0;
    for (int64_t i = first; i < stop; ++i) some += bytes[i] == wanted;
    count += some;
  }
  return count;
}

// An address to prefetch. It may lie past the end of its array, where pointers can't be added.
inline const void* ahead_of(const void* at, size_t bytes) {
  return reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + bytes);
}

// Asks for what a loop that writes at `at` will soon reach. It would else hold up the loop's loads.
inline void prefetch_for_writing(const void* at) { __builtin_prefetch(ahead_of(at, 1536), 1); }

inline void prefetch(const uint8_t* at, size_t bytes) {
  for (size_t line = 0; line < bytes; line += 64) {
    __builtin_prefetch(at + line);
    asm volatile("");  // GCC would drop the loop, as having no effect.
  }
}

// Outputs from this size on are too large to stay in the caches.
constexpr size_t kStreamedBytes = 1 << 20;

// The bytes from `at` up to the next cache line.
inline size_t to_next_line(const void* at) { return -reinterpret_cast<uintptr_t>(at) % 64; }

// As `stream`, where `out` and `bytes` are multiples of 16.
inline void stream_aligned(void* out, const void* from, size_t bytes) {
#if defined(__x86_64__)
  for (size_t i = 0; i < bytes / 16; ++i) {
    _mm_stream_si128(static_cast<__m128i*>(out) + i,
                     _mm_loadu_si128(static_cast<const __m128i*>(from) + i));
  }
#else
  std::memcpy(out, from, bytes);
#endif
}

// As `stream`, for 4 or 8 aligned bytes.
template <class Word>
inline void stream_word(Word word, Word* out) {
#if defined(__x86_64__)
  asm("movnti %1, %0" : "=m"(*out) : "r"(word));
#else
  *out = word;
#endif
}

// As `memcpy`, past the caches, for an output too large to stay in them. It saves reading each
// line before it is overwritten. `finish_streaming` must follow before another thread looks.
inline void stream(uint8_t* out, const uint8_t* from, size_t bytes) {
  const size_t lead = std::min(to_next_line(out), bytes);
  std::memcpy(out, from, lead);
  for (out += lead, from += lead, bytes -= lead; bytes >= 64; out += 64, from += 64, bytes -= 64) {
    // The processor's own prefetching stops at the end of each page.
    __builtin_prefetch(ahead_of(from, 2048));
    stream_aligned(out, from, 64);
  }
  std::memcpy(out, from, bytes);
}

inline void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace feedline
