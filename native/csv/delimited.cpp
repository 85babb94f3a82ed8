#include "csv/delimited.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/cpu.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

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

  bool has_digits() const { return std::count(&starts_['0'], &starts_['9' + 1], true); }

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

// Up to eight digits, without a branch for each. The text needs slack after it.
bool parse_digits(Bytes text, bool plain, int64_t& value) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const size_t size = text.size();
  const uint64_t word = load<uint64_t>(text.begin) ^ '0' * kOnes;
  const size_t half_shift = (32 - 4 * size) % 64;  // No shift may be by all 64 bits.
  uint64_t digits = word << half_shift << half_shift;
  const bool others = (digits | (digits + 0x76 * kOnes)) & kOnes << 7;
  digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
  value = (digits * 10000 + (digits >> 32)) & 0xFFFFFFFF;
  return !(others | (size > 8) | (plain & (size > 1) & !(word & 0xFF)));
}

// The fields of some rows. They are found row by row, and converted column by column, so that the
// processor sees one kind of value at a time.
class Tile {
 public:
  Tile(const Dialect& dialect, size_t width)
      : height(std::clamp<size_t>(kCells / (width + 1), 4, 128)),
        dialect_(dialect),
        width_(width),
        texts_(height * width + kMaskBytes + 1),
        forms_(height * width) {}

  // Returns its number of fields, or -1 if a quote is amiss. It needs slack after it.
  int64_t set_row(size_t row, Bytes line) {
    Bytes* const texts = texts_.data() + row * width_;
    Form* const forms = forms_.data() + row * width_;
    std::fill_n(forms, width_, kAsItIs);
    if (split_plainly(line, texts)) return width_;
    size_t count = 0;
    bool amiss = false;
    for (Fields fields(line.begin, line.end, dialect_); fields.more(); ++count) {
      const Field field = fields.next();
      amiss |= field.amiss;
      if (count >= width_) continue;
      texts[count] = field.amiss ? Bytes{line.begin, line.begin} : field.text;
      forms[count] = field.amiss ? kAbsent : field.escaped ? kEscaped : kAsItIs;
    }
    for (size_t at = count; at < width_; ++at) {
      texts[at] = {line.begin, line.begin}, forms[at] = kAbsent;
    }
    return amiss ? -1 : count;
  }

  void write_integers(size_t place, size_t rows, bool plain, const Nulls& nulls, uint8_t* states,
                      int64_t* values) const {
    const Bytes* texts = texts_.data() + place;
    const Form* forms = forms_.data() + place;
    const bool has_digit_nulls = nulls.has_digits(), is_empty_null = nulls.has({});
    for (size_t row = 0, width = width_; row < rows; ++row) {
      const Bytes given = texts[row * width];
      uint8_t state = given.size() ? kValidField : kNullField;
      if (!parse_digits(given, plain, values[row]) || has_digit_nulls || !is_empty_null) {
        const Bytes text = trimmed(given);
        values[row] = 0;
        state = forms[row * width] == kAbsent || nulls.has(text) ? kNullField
                : parse_integer(text, plain, values[row])        ? kValidField
                                                                 : kMisfitField;
      }
      states[row] = state;
    }
  }

  void write_texts(size_t place, size_t rows, bool verbatim, const Nulls& nulls, uint8_t* states,
                   int64_t* stops, Buffer& bytes) const {
    const Bytes* texts = texts_.data() + place;
    const Form* forms = forms_.data() + place;
    const size_t width = width_;
    size_t most = 0;
    for (size_t row = 0; row < rows; ++row) most += texts[row * width].size();
    uint8_t *out = bytes.room(most), *const first = bytes.data();
    for (size_t row = 0; row < rows; ++row) {
      const Bytes text = verbatim ? texts[row * width] : trimmed(texts[row * width]);
      const Form form = forms[row * width];
      const bool valid = form != kAbsent && !nulls.has(text);
      if (form == kEscaped && valid) {
        for (At at = text.begin; at < text.end; ++at) {
          *out++ = *(at += is_escape(at, text.end, dialect_.escape));
        }
      } else {
        text.size() <= 16 ? std::memcpy(out, text.begin, 16)
                          : std::memcpy(out, text.begin, text.size());
        out += valid ? text.size() : 0;
      }
      states[row] = valid, stops[row] = out - first;
    }
    bytes.resize(out - first);
  }

  const size_t height;

 private:
  enum Form : uint8_t { kAsItIs, kEscaped, kAbsent };
  static constexpr size_t kCells = 1536, kMaskBytes = 64;

  // A bit for each of 64 bytes that is one of those three.
  static uint64_t places_of(At at, uint8_t one, uint8_t two, uint8_t three) {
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

  // For a row that has no quote, and just the right number of fields.
  bool split_plainly(Bytes line, Bytes* texts) const {
    const uint8_t delimiter = dialect_.delimiter[0], quote = dialect_.quotes ? '"' : '\n';
    if (dialect_.trims || dialect_.delimiter.size() > 1) return false;
    Bytes *out = texts, *const full = texts + width_;
    for (At at = line.begin, start = at; out < full; at += kMaskBytes) {
      const size_t left = line.end - at;
      const uint64_t beyond = left < kMaskBytes ? ~uint64_t{0} << left : 0;
      const uint64_t stops = places_of(at, '\n', '\r', quote) | beyond;
      uint64_t ends = places_of(at, delimiter, delimiter, delimiter) & ~stops & (stops - 1);
      for (; ends; ends &= ends - 1) {
        const At end = at + __builtin_ctzll(ends);
        *out++ = {start, end};
        start = end + 1;
      }
      if (!stops) continue;
      const At end = at + __builtin_ctzll(stops);
      *out++ = {start, end};
      return out == full && (end == line.end || is_break(*end));
    }
    return false;
  }

  const Dialect& dialect_;
  const size_t width_;
  std::vector<Bytes> texts_;  // Setting a row may spoil the later ones.
  std::vector<Form> forms_;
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
  const size_t all_bytes = rows.bytes();
  const Nulls in_text(text_nulls), in_others(other_nulls);
  Tile tile(dialect, kinds.size());
  std::vector<Buffer> scratches(tile.height);
  for (size_t first = 0; first < rows.size(); first += tile.height) {
    const size_t count = std::min(tile.height, rows.size() - first);
    for (size_t row = 0; row < count; ++row) {
      const Bytes line = rows.padded(first + row, scratches[row]);
      split.counts.data<int64_t>()[first + row] = tile.set_row(row, line);
    }
    FieldColumn* column = split.columns.data();
    for (size_t place = 0; place < kinds.size(); ++place) {
      const FieldKind kind = kinds[place];
      if (kind == FieldKind::kSkipped) continue;
      uint8_t* states = column->states.data() + first;
      int64_t* values = column->values.data<int64_t>() + first;
      const bool verbatim = kind == FieldKind::kText;
      const Nulls& nulls = verbatim ? in_text : in_others;
      if (kind >= FieldKind::kInteger) {
        tile.write_integers(place, count, kind == FieldKind::kPlainInteger, nulls, states, values);
      } else {
        tile.write_texts(place, count, verbatim, nulls, states, values + 1, column->text);
        // The first rows tell about how much room all will need.
        if (!first)
          column->text.room(std::min(column->text.size() * rows.size() / count, all_bytes / 4));
      }
      ++column;
    }
  }
  return split;
}

}  // namespace feedline
