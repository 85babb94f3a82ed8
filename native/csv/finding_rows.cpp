// Where the rows of delimited text start.
#include <algorithm>
#include <array>

#include "core/cpu.h"
#include "csv/delimited.h"
#include "csv/fields.h"

namespace feedline {
namespace {

using namespace csv;

class RowScanner {
 public:
  RowScanner(Bytes data, const Dialect& dialect, bool final)
      : end_(data.end), dialect_(dialect), final_(final) {
    blank_[' '] = true;
    if (dialect.keeps_empty) return;
    for (uint8_t byte : dialect.delimiter) blank_[byte] = true;
  }

  // Where the next row starts, or null if that takes more text to tell.
  At after(At row) {
    At at = break_or(dialect_.quotes ? '"' : '\n', row);
    if (at < end_ && !is_break(*at)) {
      Fields fields(row, end_, dialect_);
      while (fields.more()) {
        if (fields.next().unclosed && !final_) return nullptr;
      }
      // A quote that is amiss spoils only the line that it is in.
      at = break_or('\n', fields.at());
    }
    for (At line = at; at < end_; ++at) {
      if (is_break(*at)) {
        line = at + 1;
      } else if (!blank_[*at]) {
        return line;
      }
    }
    return final_ ? end_ : nullptr;
  }

 private:
  // The next line break or `byte`, or else the end.
  At break_or(uint8_t byte, At at) const {
    for (; size_t(end_ - at) >= kMaskBytes; at += kMaskBytes) {
      if (const uint64_t found = places_of(at, '\n', '\r', byte)) {
        return at + __builtin_ctzll(found);
      }
    }
    return std::find_if(at, end_, [=](uint8_t one) { return one == byte || is_break(one); });
  }

  At end_;
  const Dialect& dialect_;
  bool final_;
  std::array<bool, 256> blank_{};
};

}  // namespace

Buffer scan_rows(Bytes data, const Dialect& dialect, size_t most, size_t byte_limit, bool final) {
  Buffer bounds;
  bounds.push<int64_t>(0);
  RowScanner scanner(data, dialect, final);
  for (At at = data.begin; most && at < data.end && size_t(at - data.begin) < byte_limit; --most) {
    if (!(at = scanner.after(at))) break;
    bounds.push<int64_t>(at - data.begin);
  }
  return bounds;
}

size_t count_breaks(Bytes text) {
  const size_t feeds = count_of(text.begin, text.size(), '\n');
  return feeds ? feeds : count_of(text.begin, text.size(), '\r');
}

}  // namespace feedline
