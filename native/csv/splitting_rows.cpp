// Rows of delimited text to columns of integers and texts.
#include <algorithm>
#include <array>
#include <string_view>

#include "core/cpu.h"
#include "csv/field_column.h"
#include "csv/fields.h"

namespace feedline {
namespace {

using namespace csv;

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

// Up to eight digits, without a branch for each. It reads eight bytes, however short the text is.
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

  // Returns the number of fields, or -1 if a quote is amiss. It reads on past the line's end.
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
  static constexpr size_t kCells = 1536;

  // The quick way. Gives false unless the row has no quote, and just the right number of fields.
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
  std::vector<Bytes> texts_;  // A row with too many fields overruns into the next, not yet set.
  std::vector<Form> forms_;
};

}  // namespace

SplitRows split_rows(const Records& rows, const Dialect& dialect, size_t width,
                     const std::vector<WantedField>& wanted,
                     const std::vector<std::string>& text_nulls,
                     const std::vector<std::string>& other_nulls) {
  SplitRows split{Buffer(8 * rows.size()), {}, {}};
  std::vector<FieldColumn> columns;
  for (const WantedField& field : wanted) {
    if (field.place >= width) throw std::invalid_argument("a field lies beyond the rows");
    columns.emplace_back(field, rows.size());
  }
  const size_t all_bytes = rows.bytes();
  const Nulls in_text(text_nulls), in_others(other_nulls);
  Tile tile(dialect, width);
  std::vector<Buffer> scratches(tile.height);
  for (size_t first = 0; first < rows.size(); first += tile.height) {
    const size_t count = std::min(tile.height, rows.size() - first);
    for (size_t row = 0; row < count; ++row) {
      const Bytes line = rows.padded(first + row, scratches[row]);
      split.counts.data<int64_t>()[first + row] = tile.set_row(row, line);
    }
    for (FieldColumn& column : columns) {
      const size_t place = column.wanted.place;
      const FieldKind kind = column.wanted.kind;
      uint8_t* states = column.states.data() + first;
      int64_t* values = column.values.data<int64_t>() + first;
      const bool verbatim = kind == FieldKind::kText;
      const Nulls& nulls = verbatim ? in_text : in_others;
      if (kind >= FieldKind::kInteger) {
        tile.write_integers(place, count, kind == FieldKind::kPlainInteger, nulls, states, values);
      } else {
        tile.write_texts(place, count, verbatim, nulls, states, values + 1, column.text);
        // The first rows tell about how much room all will need.
        if (!first)
          column.text.room(std::min(column.text.size() * rows.size() / count, all_bytes / 4));
      }
    }
  }
  for (FieldColumn& column : columns) {
    const auto misfit = [&](int64_t row) { split.misfits.emplace_back(split.columns.size(), row); };
    split.columns.push_back(std::move(column).finish(misfit));
  }
  return split;
}

}  // namespace feedline
