// Reading a run that is one float, or one varint of up to 8 bytes. Tables stand in for a branch on
// the kind, which can't be predicted where keys come in a new order in each record.
#pragma once

#include "records/example.h"
#include "records/varints.h"

namespace feedline {

class NumberForms {
 public:
  static const NumberForms& of(Kind kind);

  // Whether the run is one such number.
  template <bool kPext>
  bool read(Bytes run, uint64_t& value) const {
    if (run.size() > 8) return false;
    const Form& form = by_size_[run.size()];
    const uint64_t word = load<uint64_t>(run.begin), bits = word & form.value_bits;
    if constexpr (kPext) {
      value = extract(word, form.value_bits);
    } else {
      value = (squeeze<false>(bits) & form.if_varint) | (bits & ~form.if_varint);
    }
    return (word & form.checked) == form.expected;
  }

 private:
  // What a word holds if it starts with a number of some size.
  struct Form {
    uint64_t checked, expected, value_bits, if_varint;
  };

  explicit constexpr NumberForms(Kind kind) : by_size_{} {
    for (Form& form : by_size_) form = {0, 1, 0, 0};  // No word is like that.
    if (kind == Kind::kFloat) by_size_[4] = {0, 0, 0xFFFFFFFF, 0};
    for (int size = 1; size <= 8 && kind == Kind::kInt64; ++size) {
      const uint64_t bytes = ~uint64_t{0} >> (64 - 8 * size), high = bytes & kHighBits;
      by_size_[size] = {high, high >> 8, bytes & ~kHighBits, ~uint64_t{0}};
    }
  }

  Form by_size_[9];
};

inline const NumberForms& NumberForms::of(Kind kind) {
  static constexpr NumberForms floats(Kind::kFloat), varints(Kind::kInt64), none(Kind::kNone);
  return kind == Kind::kFloat ? floats : kind == Kind::kInt64 ? varints : none;
}

}  // namespace feedline
