#include "parquet/snappy.h"

#include <algorithm>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace feedline {
namespace {

// What the first byte of an element says. Its lowest two bits are 0 for a literal.
struct Tags {
  uint8_t length[256];
  uint8_t literal[256], literal_size[256];  // Without and with its tag. 0 for a copy.
  uint32_t offset[256];                     // A copy's high bits.
  uint32_t low_mask[256];                   // Its low bits, among the four bytes that follow.
  uint32_t short_mask[256];                 // The same, but 0 if they are more than two bytes.
};

constexpr Tags kTags = [] {
  Tags all{};
  for (int tag = 0; tag < 256; ++tag) {
    const uint32_t kind = tag % 4, masks[] = {0, 0xFF, 0xFFFF, 0xFFFFFFFF};
    all.length[tag] = kind == 1 ? tag / 4 % 8 + 4 : tag / 4 + 1;
    all.literal[tag] = kind ? 0 : tag / 4 + 1;
    all.literal_size[tag] = kind ? 0 : tag / 4 + 2;
    all.offset[tag] = kind == 1 ? tag / 32 << 8 : 0;
    all.low_mask[tag] = masks[kind];
    all.short_mask[tag] = kind < 3 ? masks[kind] : 0;
  }
  return all;
}();

using Sixteen = uint8_t __attribute__((vector_size(16)));
alignas(32) constexpr int8_t kOnes[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                          -1, -1, -1, -1, -1, -1, -1, -1};

// The two may overlap.
void move_16(uint8_t* to, const uint8_t* from) { std::memmove(to, from, 16); }

// Writes up to 15 bytes too many.
void repeat_earlier(uint8_t* to, size_t offset, size_t length) {
  const uint8_t *from = to - offset, *end = to + length;
  while (to - from < 16 && to < end) move_16(to, from), to += to - from;
  for (; to < end; to += 16, from += 16) move_16(to, from);
}

// Passes over a literal's tag and length.
size_t literal_length(const uint8_t*& in) {
  const size_t stated = kTags.length[*in++];
  if (stated <= 60) return stated;
  const size_t bytes = stated - 60;
  return (load<uint32_t>(std::exchange(in, in + bytes)) & ((uint64_t{1} << 8 * bytes) - 1)) + 1;
}

// Numbers and short texts give pairs: a short literal or none, and then a short copy. A branch
// between the two would be missed, and reading each tag to find the next takes long. So vectors
// first work out for every byte how long a pair would be that started there.
class ShortPairs {
 public:
  ShortPairs(const uint8_t* in_end, uint8_t* first, size_t size)
      : in_end_(in_end), first_(first), size_(size) {}

  // Stops before anything else, which includes the last element.
  void decode(const uint8_t*& in, size_t& done) {
    while (uintptr_t(in) - uintptr_t(start_) < measured_ || measure_from(in)) {
      decode_measured(in, done);
      if (size_t(in - start_) < measured_) return;
    }
  }

 private:
  static constexpr size_t kLongestLiteral = 12, kVector = 32, kMeasuredAtOnce = 1024;

  bool measure_from(const uint8_t* in) {
    if (size_t(in_end_ - in) < 2 * kVector || !can_measure()) return false;
    start_ = in;
    measured_ = std::min(kMeasuredAtOnce, (in_end_ - in - kVector) / kVector * kVector);
    measure(in, measured_, steps_);
    std::memset(steps_ + measured_, 0, kVector);
    return true;
  }

#if defined(__x86_64__)
  static bool can_measure() { return has_avx2(); }

  // Writes the bytes of the pair at each place, or 0 if its literal is too long.
  __attribute__((target("avx2"))) static void measure(const uint8_t* in, size_t size,
                                                      uint8_t* steps) {
    using Vector = uint8_t __attribute__((vector_size(32)));
    const Vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
                           0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t at = 0; at < size; at += sizeof(Vector)) {
      const auto* const bytes = reinterpret_cast<const __m256i*>(in + at);
      const __m256i here = _mm256_loadu_si256(bytes);
      const __m256i later = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(in + at + 16));
      const Vector tags = Vector(here), literal = ((tags >> 2) + 2) & Vector((tags & 3) == 0);
      // A shuffle keeps to 16 bytes, and gives 0 for a place with its top bit set.
      const Vector copy = Vector(_mm256_shuffle_epi8(here, __m256i(literal + places + 0x70)) |
                                 _mm256_shuffle_epi8(later, __m256i(literal + places - 16)));
      const Vector is_short =
          Vector(_mm256_cmpgt_epi8(_mm256_set1_epi8(kLongestLiteral + 2), __m256i(literal)));
      const Vector step = (literal + (copy & 3) + 1) & is_short;
      std::memcpy(steps + at, &step, sizeof step);
    }
  }
#elif defined(__aarch64__)
  static bool can_measure() { return !portable_only; }

  static void measure(const uint8_t* in, size_t size, uint8_t* steps) {
    const uint8x16_t places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t at = 0; at < size; at += 16) {
      const uint8x16_t tags = vld1q_u8(in + at);
      const uint8x16_t literal = ((tags >> 2) + 2) & vceqzq_u8(tags & 3);
      const uint8x16_t copy = vqtbl2q_u8({{tags, vld1q_u8(in + at + 16)}}, literal + places);
      const uint8x16_t is_short = vcleq_u8(literal, vdupq_n_u8(kLongestLiteral + 1));
      vst1q_u8(steps + at, (literal + (copy & 3) + 1) & is_short);
    }
  }
#else
  static bool can_measure() { return false; }
  static void measure(const uint8_t*, size_t, uint8_t*) {}
#endif

  void decode_measured(const uint8_t*& input, size_t& output) const {
    const uint8_t *in = input, *step = steps_ + (in - start_);
    uint8_t* const first = first_;
    size_t done = output;
    for (const size_t size = size_; done < size && *step;) {
      const size_t tag = *in, literal = kTags.literal[tag], before = kTags.literal_size[tag];
      const size_t copy = in[before], length = literal + kTags.length[copy], own = *step;
      const size_t offset =
          (load<uint16_t>(in + before + 1) & kTags.short_mask[copy]) + kTags.offset[copy];
      size_t from;
      if (length > 16 || offset < length || __builtin_sub_overflow(done, offset, &from)) break;
      // One store for both: a load that spanned two fresh ones would have to wait for the cache.
      const Sixteen is_literal = load<Sixteen>(kOnes + 16 - literal);
      const Sixteen pair =
          (load<Sixteen>(in + 1) & is_literal) | (load<Sixteen>(first + from) & ~is_literal);
      std::memcpy(first + done, &pair, sizeof pair);
      done += length, in += own, step += own;
    }
    input = in, output = done;
  }

  const uint8_t *const in_end_, *start_ = nullptr;
  uint8_t* const first_;
  const size_t size_;
  size_t measured_ = 0;
  uint8_t steps_[kMeasuredAtOnce + kVector];  // 0 where there is no such pair.
};

}  // namespace

void unsnappy(Bytes stored, uint8_t* const first, size_t size) {
  Message head(stored);
  if (head.varint() != size) throw Malformed{};
  const uint8_t *in = head.position(), *const in_end = stored.end;
  ShortPairs pairs(in_end, first, size);
  size_t done = 0;
  // No element is shorter than two bytes.
  while (pairs.decode(in, done), in_end - in > 1 && done < size) {
    const size_t tag = *in, kind = tag % 4;
    const size_t length = kind ? kTags.length[tag] : literal_length(in);
    if (length > size - done) throw Malformed{};
    if (kind) {
      const size_t offset = kTags.offset[tag] + (load<uint32_t>(in + 1) & kTags.low_mask[tag]);
      if (offset - 1 >= done) throw Malformed{};
      repeat_earlier(first + done, offset, length);
      in += kind == 3 ? 5 : 1 + kind;
      if (in > in_end) throw Malformed{};
    } else {
      if (ptrdiff_t(length) > in_end - in) throw Malformed{};
      move_16(first + done, in);
      if (length > 16) std::memcpy(first + done, in, length);
      in += length;
    }
    done += length;
  }
  if (in != in_end || done != size) throw Malformed{};
}

size_t join_literals(uint8_t* stored, size_t stored_size, size_t size) {
  const uint8_t* const end = stored + stored_size;
  Message head({stored, end});
  if (!size || size >= stored_size || head.varint() != size) return 0;
  size_t total = 0;
  for (const uint8_t* in = head.position(); in != end;) {
    const ptrdiff_t length = *in % 4 ? 0 : literal_length(in);
    if (!length || length > end - in) return 0;
    in += length, total += length;
  }
  if (total != size) return 0;
  const uint8_t* in = head.position();
  size_t length = literal_length(in);
  const size_t start = in - stored;
  for (uint8_t* out = stored + start + length; (in += length) != end; out += length) {
    length = literal_length(in);
    std::memmove(out, in, length);
  }
  return start;
}

}  // namespace feedline
