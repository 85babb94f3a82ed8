// Where the rows of delimited text start.
#include <algorithm>
#include <array>

#include "core/cpu.h"
#include "csv/delimited.h"
#include "csv/fields.h"

namespace feedline {
namespace {

using namespace csv;

// The next place of a byte, which is only searched for again once it has been passed.
class Next {
 public:
  Next(Bytes data, uint8_t byte) : end_(data.end), byte_(byte) {}
  At from(At at) { return found_ && found_ >= at ? found_ : found_ = find(at, end_, byte_); }

 private:
  At end_, found_ = nullptr;
  uint8_t byte_;
};

class RowScanner {
 public:
  RowScanner(Bytes data, const Dialect& dialect, bool final)
      : end_(data.end),
        dialect_(dialect),
        final_(final),
        feed_(data, '\n'),
        return_(data, '\r'),
        quote_(data, '"') {
    blank_[' '] = true;
    if (dialect.keeps_empty) return;
    for (uint8_t byte : dialect.delimiter) blank_[byte] = true;
  }

  // Where the next row starts, or null if that takes more text to tell.
  At after(At row) {
    At at = line_end(row);
    if (dialect_.quotes && quote_.from(row) < at) {
      Fields fields(row, end_, dialect_);
      while (fields.more()) {
        if (fields.next().unclosed && !final_) return nullptr;
      }
      // A quote that is amiss spoils only the line that it is in.
      at = line_end(fields.at());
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
  At line_end(At at) { return std::min(feed_.from(at), return_.from(at)); }

  At end_;
  const Dialect& dialect_;
  bool final_;
  Next feed_, return_, quote_;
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
