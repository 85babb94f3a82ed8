#include "parquet/runs.h"

#include <algorithm>
#include <array>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace feedline {
namespace {

constexpr auto kBitsAsBytes = [] {
  std::array<uint64_t, 256> all{};
  for (int bits = 0; bits < 256; ++bits) {
    for (int i = 0; i < 8; ++i) all[bits] |= uint64_t(bits >> i & 1) << 8 * i;
  }
  return all;
}();

// It unpacks whole eights, each of which takes `bits` bytes.
void unpack(const uint8_t* packed, int bits, uint8_t* out, int64_t count) {
  if (bits == 1) {
    for (int64_t i = 0; i < count; i += 8) std::memcpy(out + i, &kBitsAsBytes[*packed++], 8);
    return;
  }
  const uint64_t mask = (1u << bits) - 1;
  const uint64_t halves = (uint64_t(1) << 4 * bits) - 1;
  const uint64_t quarters = ((uint64_t(1) << 2 * bits) - 1) * 0x0000000100000001;
  const uint64_t eighths = mask * 0x0001000100010001;
  for (int64_t i = 0; i < count; i += 8, packed += bits) {
    uint64_t word = load<uint64_t>(packed);
    word = (word & halves) | (word >> 4 * bits & halves) << 32;
    word = (word & quarters) | (word >> 2 * bits & quarters) << 16;
    word = (word & eighths) | (word >> bits & eighths) << 8;
    std::memcpy(out + i, &word, 8);
  }
}

#if defined(__x86_64__)
// Up to so many bits, a number lies within four bytes wherever it starts.
constexpr int kMostShuffledBits = 25;

struct Shuffle {
  uint32_t bytes[8], shifts[8];
};

constexpr auto kShuffles = [] {
  std::array<Shuffle, kMostShuffledBits + 1> all{};
  for (int bits = 0; bits <= kMostShuffledBits; ++bits) {
    for (int i = 0; i < 8; ++i) {
      const int bit = i * bits - i / 4 * (bits / 2 * 8);
      all[bits].bytes[i] = bit / 8 * 0x01010101 + 0x03020100;
      all[bits].shifts[i] = bit % 8;
    }
  }
  return all;
}();

// For whole eights only.
__attribute__((target("avx2"))) uint32_t unpack_avx2(const uint8_t* packed, int bits, uint32_t* out,
                                                     int64_t count) {
  using Eight = uint32_t __attribute__((vector_size(32)));
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(kShuffles[bits].bytes));
  const __m256i shifts =
      _mm256_loadu_si256(reinterpret_cast<const __m256i*>(kShuffles[bits].shifts));
  const __m256i mask = _mm256_set1_epi32((1u << bits) - 1);
  __m256i most = _mm256_setzero_si256();
  for (int64_t i = 0; i < count; i += 8, packed += bits) {
    const __m256i both = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(packed + bits / 2),
                                             reinterpret_cast<const __m128i*>(packed));
    const __m256i numbers = _mm256_srlv_epi32(_mm256_shuffle_epi8(both, bytes), shifts) & mask;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i), numbers);
    most = _mm256_max_epu32(most, numbers);
  }
  uint32_t largest = 0;
  for (int i = 0; i < 8; ++i) largest = std::max(largest, Eight(most)[i]);
  return largest;
}
#endif

// Returns the largest.
uint32_t unpack(const uint8_t* packed, int bits, uint32_t* out, int64_t count) {
  int64_t i = 0;
  uint32_t largest = 0;
#if defined(__x86_64__)
  if (bits <= kMostShuffledBits && has_avx2()) {
    i = count / 8 * 8;
    largest = unpack_avx2(packed, bits, out, i);
  }
#endif
  for (; i < count; ++i) largest = std::max(largest, out[i] = packed_number(packed, bits, i));
  return largest;
}

}  // namespace

Runs::Runs(Bytes bytes, int bits) : input_(bytes), end_(bytes.end), bits_(bits) {
  if (bits > 32) throw Malformed{};
}

inline void Runs::next_run() {
  const uint64_t head = input_.varint();
  if (head > UINT32_MAX || head < 2) throw Malformed{};
  left_ = head / 2;
  if (head % 2 == 0) {
    const int bytes = (bits_ + 7) / 8;
    packed_ = nullptr, repeated_ = packed_number(input_.take(bytes).begin, 8 * bytes, 0);
    if (uint64_t(repeated_) >> bits_) throw Malformed{};
    return;
  }
  // Some writers leave out the padding of the last eight.
  const int64_t bytes = std::min<int64_t>(left_ * bits_, end_ - input_.position());
  left_ = bytes == left_ * bits_ ? 8 * left_ : 8 * bytes / bits_;
  packed_ = input_.take(bytes).begin, unpacked_ = 0;
}

bool Runs::take_if_all(uint32_t value, int64_t count) {
  if (!left_ && count) next_run();
  if (packed_ || left_ < count || repeated_ != value) return !count;
  return left_ -= count, true;
}

// Scattered nulls give short runs, whose lengths no branch could foresee.
int64_t Runs::read_short_runs(uint8_t* out, int64_t most) {
  constexpr int64_t kBytes = 16;
  const uint8_t* in = input_.position();
  int64_t done = 0;
  while (done + 8 * kBytes <= most && end_ - in > kBytes && *in < 128) {
    const int64_t length = *in / 2;
    if (*in % 2) {
      if (!length || length > kBytes) break;
      for (int i = 0; i < kBytes; ++i) std::memcpy(out + done + 8 * i, &kBitsAsBytes[in[1 + i]], 8);
      in += 1 + length, done += 8 * length;
    } else {
      if (!length || in[1] > 1) break;
      std::memset(out + done, in[1], 64);
      in += 2, done += length;
    }
  }
  input_.take(in - input_.position());
  return done;
}

template <class T>
uint32_t Runs::read_all(T* out, int64_t count) {
  uint32_t largest = 0;
  while (count) {
    if constexpr (sizeof(T) == 1) {
      const int64_t done = left_ || bits_ != 1 ? 0 : read_short_runs(out, count);
      if (out += done; !(count -= done)) break;
    }
    if (!left_) next_run();
    const int64_t some = std::min(left_, count);
    if (packed_) {
      int64_t i = 0;
      for (; i < some && (unpacked_ + i) % 8; ++i) {
        out[i] = packed_number(packed_, bits_, unpacked_ + i);
        largest = std::max<uint32_t>(largest, out[i]);
      }
      const uint8_t* const rest = packed_ + (unpacked_ + i) / 8 * bits_;
      if constexpr (sizeof(T) == 1) {
        unpack(rest, bits_, out + i, some - i);
      } else {
        largest = std::max(largest, unpack(rest, bits_, out + i, some - i));
      }
      unpacked_ += some;
    } else {
      some * sizeof(T) <= 32 ? std::fill_n(out, 32 / sizeof(T), T(repeated_))
                             : std::fill_n(out, some, T(repeated_));
      largest = std::max(largest, repeated_);
    }
    out += some, count -= some, left_ -= some;
  }
  return largest;
}

void Runs::read(uint8_t* out, int64_t count) { read_all(out, count); }

uint32_t Runs::read(uint32_t* out, int64_t count) { return read_all(out, count); }

}  // namespace feedline
