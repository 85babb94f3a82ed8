// Walking over the fields of one row, by the rules for quotes.
#pragma once

#include <cstring>

#include "core/cpu.h"
#include "csv/delimited.h"

namespace feedline::csv {

using At = const uint8_t*;

inline bool is_break(uint8_t byte) { return byte == '\n' || byte == '\r'; }

inline At find(At at, At end, uint8_t byte) {
  const void* found = at < end ? std::memchr(at, byte, end - at) : nullptr;
  return found ? static_cast<At>(found) : end;
}

constexpr size_t kMaskBytes = 64;

// Bit i says whether `at[i]` is one of the three bytes.
inline uint64_t places_of(At at, uint8_t one, uint8_t two, uint8_t three) {
  uint64_t found = 0;
#if defined(__SSE2__)
  for (size_t i = 0; i < kMaskBytes; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
    const auto is = [&](uint8_t byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
    found |= uint64_t(_mm_movemask_epi8(is(one) | is(two) | is(three))) << i;
  }
#else
  for (size_t i = 0; i < kMaskBytes; i += 8) {
    uint8_t flags[8];
    for (size_t j = 0; j < 8; ++j)
      flags[j] = at[i + j] == one || at[i + j] == two || at[i + j] == three;
    found |= load<uint64_t>(flags) * 0x0102040810204080 >> 56 << i;
  }
#endif
  return found;
}

inline Bytes trimmed(Bytes text) {
  while (text.size() && *text.begin == ' ') ++text.begin;
  while (text.size() && text.end[-1] == ' ') --text.end;
  return text;
}

// Whether two bytes of a quoted field stand for the second one alone.
inline bool is_escape(At at, At end, uint8_t escape) {
  return end - at > 1 &&
         (at[0] == escape ? at[1] == '"' || at[1] == escape : at[0] == '"' && at[1] == '"');
}

struct Field {
  Bytes text;
  bool escaped = false;   // It holds an escape, such as "" for ".
  bool amiss = false;     // Its quote is not closed, or more follows the closing one.
  bool unclosed = false;  // More text may yet close it.
};

class Fields {
 public:
  Fields(At at, At end, const Dialect& dialect)
      : at_(at), end_(end), dialect_(dialect), first_(dialect.delimiter[0]) {}

  bool more() const { return more_; }
  At at() const { return at_; }

  Field next() {
    if (dialect_.trims) skip_spaces();
    Field field;
    if (at_ < end_ && *at_ == '"' && dialect_.quotes) {
      field = quoted();
    } else {
      At begin = at_;
      skip_text();
      field.text = dialect_.trims ? trimmed({begin, at_}) : Bytes{begin, at_};
    }
    more_ = !field.amiss && at_ < end_ && !is_break(*at_);
    if (more_) at_ += dialect_.delimiter.size();
    return field;
  }

 private:
  bool at_boundary() const {
    if (at_ == end_ || is_break(*at_)) return true;
    size_t size = dialect_.delimiter.size();
    return *at_ == first_ && (size == 1 || (size_t(end_ - at_) >= size &&
                                            !std::memcmp(at_, dialect_.delimiter.data(), size)));
  }

  void skip_spaces() {
    while (at_ < end_ && *at_ == ' ' && first_ != ' ') ++at_;
  }

  // Eight bytes at a time, on to the first that is the delimiter's first or a control character.
  void skip_text() {
    constexpr uint64_t kOnes = 0x0101010101010101;
    for (;; ++at_) {
      for (; end_ - at_ >= 8; at_ += 8) {
        uint64_t word = load<uint64_t>(at_), differs = word ^ first_ * kOnes;
        uint64_t hits = ((differs - kOnes) & ~differs) | ((word - ('\r' + 1) * kOnes) & ~word);
        if (hits &= kOnes << 7) {
          at_ += __builtin_ctzll(hits) / 8;
          break;
        }
      }
      if (at_boundary()) return;
    }
  }

  Field up_to_single_quote() const {
    Field field{{at_ + 1, find(at_ + 1, end_, '"')}};
    for (At& close = field.text.end; end_ - close > 1 && close[1] == '"';) {
      close = find(close + 2, end_, '"');
      field.escaped = true;
    }
    return field;
  }

  Field up_to_unescaped_quote() const {
    Field field{{at_ + 1, at_ + 1}};
    for (At& close = field.text.end; close < end_; ++close) {
      if (is_escape(close, end_, dialect_.escape)) {
        ++close;
        field.escaped = true;
      } else if (*close == '"') {
        break;
      }
    }
    return field;
  }

  Field quoted() {
    Field field = dialect_.escape == '"' ? up_to_single_quote() : up_to_unescaped_quote();
    At opening = at_;
    field.unclosed = field.text.end == end_;
    at_ = field.text.end + !field.unclosed;
    skip_spaces();
    field.amiss = field.unclosed || !at_boundary();
    // What follows may be the start of a delimiter that has not been read yet.
    field.unclosed |= field.amiss && size_t(end_ - at_) < dialect_.delimiter.size();
    if (field.amiss) at_ = opening;
    return field;
  }

  At at_, end_;
  const Dialect& dialect_;
  uint8_t first_;
  bool more_ = true;
};

}  // namespace feedline::csv
