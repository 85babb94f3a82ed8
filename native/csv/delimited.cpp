#include "csv/delimited.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/cpu.h"

namespace feedline {
namespace {

using At = const uint8_t*;

bool is_break(uint8_t byte) { return byte == '\n' || byte == '\r'; }

At find(At at, At end, uint8_t byte) {
  const void* found = at < end ? std::memchr(at, byte, end - at) : nullptr;
  return found ? static_cast<At>(found) : end;
}

Bytes trimmed(Bytes text) {
  while (text.size() && *text.begin == ' ') ++text.begin;
  while (text.size() && text.end[-1] == ' ') --text.end;
  return text;
}

// Whether two bytes of a quoted field stand for the second one alone.
bool is_escape(At at, At end, uint8_t escape) {
  return end - at > 1 &&
         (at[0] == escape ? at[1] == '"' || at[1] == escape : at[0] == '"' && at[1] == '"');
}

struct Field {
  Bytes text;
  bool escaped = false;  // It holds an escape, such as "" for ".
  bool amiss = false;    // Its quote is not closed, or more follows the closing one.
  bool unclosed = false;
};

// Walks over the fields of one row.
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

class Nulls {
 public:
  explicit Nulls(const std::vector<std::string>& spellings) : spellings_(spellings) {
    for (const auto& spelling : spellings) {
      (spelling.empty() ? empty_ : starts_[uint8_t(spelling[0])]) = true;
    }
  }

  bool has(Bytes text) const {
    if (!text.size()) return empty_;
    std::string_view view(reinterpret_cast<const char*>(text.begin), text.size());
    return starts_[*text.begin] && std::count(spellings_.begin(), spellings_.end(), view);
  }

 private:
  const std::vector<std::string>& spellings_;
  std::array<bool, 256> starts_{};
  bool empty_ = false;
};

// Takes 260.0 too, which is how pandas writes integers beside nulls.
bool parse_integer(Bytes text, bool plain, int64_t& value) {
  At at = text.begin, end = text.end;
  bool negative = at < end && *at == '-';
  at += negative || (at < end && *at == '+');
  At digits = at;
  uint64_t number = 0;
  for (; at < end && uint8_t(*at - '0') < 10; ++at) {
    if (number > uint64_t(INT64_MAX) / 10) return false;
    number = number * 10 + (*at - '0');
  }
  if (at == digits || (plain && *digits == '0' && at - digits > 1)) return false;
  if (end - at == 2 && at[0] == '.' && at[1] == '0') at = end;
  value = negative ? 0 - number : number;
  return at == end && number <= uint64_t(INT64_MAX) + negative;
}

void append_text(Buffer& out, const Field& field, Bytes text, uint8_t escape) {
  if (text.size() <= 16 && !field.escaped) {
    std::memcpy(out.room(16), text.begin, 16);  // Rows have slack after them.
    return out.advance(text.size());
  }
  if (!field.escaped) return out.append(text.begin, text.size());
  for (At at = text.begin; at < text.end; ++at) {
    at += is_escape(at, text.end, escape);
    out.push(*at);
  }
}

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

SplitRows split_rows(const Records& rows, const Dialect& dialect,
                     const std::vector<FieldKind>& kinds,
                     const std::vector<std::string>& text_nulls,
                     const std::vector<std::string>& other_nulls) {
  SplitRows split{Buffer(8 * rows.size()), {}};
  for (FieldKind kind : kinds) {
    if (kind == FieldKind::kSkipped) continue;
    split.columns.push_back({Buffer(rows.size()), Buffer(8 * (rows.size() + 1)), {}});
    split.columns.back().values.data<int64_t>()[0] = 0;
  }
  const Nulls in_text(text_nulls), in_others(other_nulls);
  Buffer scratch;
  for (size_t row = 0; row < rows.size(); ++row) {
    Bytes line = rows.padded(row, scratch);
    Fields fields(line.begin, line.end, dialect);
    FieldColumn* column = split.columns.data();
    int64_t count = 0;
    bool amiss = false;
    for (size_t place = 0; place < kinds.size() || fields.more(); ++place) {
      bool present = fields.more();
      Field field = present ? fields.next() : Field{};
      count += present;
      amiss |= field.amiss;
      FieldKind kind = place < kinds.size() ? kinds[place] : FieldKind::kSkipped;
      if (kind == FieldKind::kSkipped) continue;
      bool verbatim = kind == FieldKind::kText;
      Bytes text = verbatim ? field.text : trimmed(field.text);
      bool valid = present && !field.amiss && !(verbatim ? in_text : in_others).has(text);
      uint8_t state = valid;
      int64_t* values = column->values.data<int64_t>();
      if (kind >= FieldKind::kInteger) {
        values[row] = 0;
        bool plain = kind == FieldKind::kPlainInteger;
        if (valid && !parse_integer(text, plain, values[row])) state = kMisfitField;
      } else {
        if (valid) append_text(column->text, field, text, dialect.escape);
        values[row + 1] = column->text.size();
      }
      (column++)->states.data()[row] = state;
    }
    split.counts.data<int64_t>()[row] = amiss ? -1 : count;
  }
  return split;
}

}  // namespace feedline
