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

// These unpack whole eights, each of which takes `bits` bytes.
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

__attribute__((target("avx2"))) void unpack_avx2(const uint8_t* packed, int bits, uint32_t* out,
                                                 int64_t count) {
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(kShuffles[bits].bytes));
  const __m256i shifts =
      _mm256_loadu_si256(reinterpret_cast<const __m256i*>(kShuffles[bits].shifts));
  const __m256i mask = _mm256_set1_epi32((1u << bits) - 1);
  for (int64_t i = 0; i < count; i += 8, packed += bits) {
    const __m256i both = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(packed + bits / 2),
                                             reinterpret_cast<const __m128i*>(packed));
    const __m256i numbers = _mm256_srlv_epi32(_mm256_shuffle_epi8(both, bytes), shifts);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i), _mm256_and_si256(numbers, mask));
  }
}
#endif

void unpack(const uint8_t* packed, int bits, uint32_t* out, int64_t count) {
#if defined(__x86_64__)
  if (bits <= kMostShuffledBits && has_avx2()) return unpack_avx2(packed, bits, out, count);
#endif
  for (int64_t i = 0; i < count; ++i) out[i] = packed_number(packed, bits, i);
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

// Scattered nulls give short runs of both kinds, whose lengths no branch could foresee.
int64_t Runs::read_short_runs(uint8_t* out, int64_t most) {
  constexpr int64_t kBytes = 16;
  static constexpr uint8_t kRepeated[2][kBytes] = {
      {}, {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255}};
  const uint8_t* in = input_.position();
  int64_t done = 0;
  while (done + 8 * kBytes <= most && end_ - in > kBytes) {
    const int64_t head = in[0], is_packed = head % 2, length = head / 2;
    const int64_t count = length << 3 * is_packed;
    if ((head > 127) | !length | (count > 8 * kBytes) | (!is_packed & (in[1] > 1))) break;
    const uint8_t* const sources[] = {kRepeated[in[1] % 2], in + 1};
    const uint8_t* const bits = sources[is_packed];
    for (int i = 0; i < kBytes; ++i) std::memcpy(out + done + 8 * i, &kBitsAsBytes[bits[i]], 8);
    in += 2 + ((length - 1) & -is_packed), done += count;
  }
  input_.take(in - input_.position());
  return done;
}

template <class T>
void Runs::read_all(T* out, int64_t count) {
  while (count) {
    if constexpr (sizeof(T) == 1) {
      const int64_t done = left_ || bits_ != 1 ? 0 : read_short_runs(out, count);
      if (out += done; !(count -= done)) return;
    }
    if (!left_) next_run();
    const int64_t some = std::min(left_, count);
    if (packed_) {
      int64_t i = 0;
      for (; i < some && (unpacked_ + i) % 8; ++i) {
        out[i] = packed_number(packed_, bits_, unpacked_ + i);
      }
      unpack(packed_ + (unpacked_ + i) / 8 * bits_, bits_, out + i, some - i);
      unpacked_ += some;
    } else if (some * sizeof(T) <= 32) {
      std::fill_n(out, 32 / sizeof(T), T(repeated_));
    } else {
      std::fill_n(out, some, T(repeated_));
    }
    out += some, count -= some, left_ -= some;
  }
}

void Runs::read(uint8_t* out, int64_t count) { read_all(out, count); }

void Runs::read(uint32_t* out, int64_t count) { read_all(out, count); }

}  // namespace feedline
