// Reading a field that holds a Feature of one number, as protobuf writes it: three tags, each
// followed by a length, and then the number. The field's own tag is not looked at.
#pragma once

#include <array>

#include "records/example.h"
#include "records/varints.h"

namespace feedline {

constexpr size_t kRunHead = 6;
constexpr uint64_t kRunHeadBits = 0xFFFFFFFFFF00;

// The bytes before a run of under 124 bytes that is all of its Feature.
constexpr uint64_t run_head(Kind kind, uint64_t size) {
  return (0x000A02000400 | uint64_t{tag_of(uint32_t(kind))} << 16) + size * 0x010001000100;
}

// Whether the field is such a run, which then has `field[5]` bytes.
inline bool is_short_run(const uint8_t* field, Kind kind) {
  const size_t size = field[1] - size_t{4};
  return size < 124 && (load<uint64_t>(field) & kRunHeadBits) == run_head(kind, size);
}

// What a field holds if it is one varint of up to 8 bytes.
struct VarintForm {
  uint64_t head, value_bits, high_bits, goes_on;
};

// By the field's length. A table saves a branch on that, which can't be predicted.
inline constexpr auto kVarintForms = [] {
  std::array<VarintForm, 256> forms{};
  for (int size = 1; size <= 8; ++size) {
    const uint64_t bits = ~uint64_t{0} >> (64 - 8 * size), high = bits & kHighBits;
    forms[4 + size] = {run_head(Kind::kInt64, size), bits, high, high >> 8};
  }
  forms[0].goes_on = 1;  // No field is like that.
  return forms;
}();

// These say whether the field is one number.
template <bool kPext>
[[gnu::always_inline]] inline bool read_number(const uint8_t* field, uint32_t& bits_of_float) {
  bits_of_float = load<uint32_t>(field + kRunHead);
  return (load<uint64_t>(field) & kRunHeadBits) == run_head(Kind::kFloat, 4);
}

template <bool kPext>
[[gnu::always_inline]] inline bool read_number(const uint8_t* field, uint64_t& integer) {
  const VarintForm& form = kVarintForms[field[1]];
  const uint8_t* const run = field + kRunHead;
  const uint64_t word = load<uint64_t>(run);
  integer = squeeze<kPext>(word & form.value_bits);
  if (__builtin_expect((load<uint64_t>(field) & kRunHeadBits) == form.head &&
                           (word & form.high_bits) == form.goes_on,
                       true)) {
    return true;
  }
  // Negative numbers and 64-bit hashes.
  const size_t size = field[1] - size_t{4};
  integer = long_varint<kPext>(run);
  return size - 9 < 2 && is_short_run(field, Kind::kInt64) && !(~word & kHighBits) &&
         run[8] >> 7 == size - 9 && run[size - 1] < 0x80;
}

// As `read_number` for every `stride`th of some fields, four at a time, or declines. `tagged` gets
// a bit for each that has the tag of a value. It reads from 2 bytes before a field. Only for
// processors where `has_fast_pext()`.
template <class Word>
bool read_short_numbers(const uint8_t* const* fields, size_t stride, size_t count, Word* out,
                        uint64_t& tagged);

}  // namespace feedline
