#include "features/id_encoder.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/decimal.h"

namespace feedline {
namespace {

using Text = std::string_view;

template <class Offset>
struct Texts {
  const Offset* offsets;
  const char* bytes;

  explicit Texts(const Elements& values)
      : offsets(values.data<Offset>()), bytes(static_cast<const char*>(values.array->buffers[2])) {}
  Text operator[](int64_t i) const { return span(i, i + 1); }
  Text span(int64_t first, int64_t end) const {
    return {bytes + offsets[first], size_t(offsets[end] - offsets[first])};
  }
};

template <class Number>
std::string printed(Number number) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), number).ptr};
}

// The id of one value. What it throws lacks the row.
class Mapper {
 public:
  explicit Mapper(const IdEncoder& encoder)
      : words_(encoder.words.get()),
        rule_(encoder.rule),
        first_(encoder.first),
        count_(encoder.count),
        modulus_(encoder.count),
        out_of_range_(encoder.out_of_range),
        hex_(encoder.hex) {}

  bool only_fingerprints() const { return rule_ == IdRule::kFingerprint && !words_ && !hex_; }
  bool counts() const { return rule_ == IdRule::kModulo || rule_ == IdRule::kRange; }
  int64_t bucket(uint64_t hash) const { return first_ + modulus_.of(hash); }

  int64_t operator()(Text text) const { return hex_ || counts() ? parsed(text) : hashed(text); }
  int64_t operator()(int32_t number) const { return (*this)(int64_t{number}); }
  int64_t operator()(int64_t number) const { return of_integer(number); }
  int64_t operator()(uint64_t number) const { return of_integer(number); }
  int64_t operator()(double number) const {
    // Beyond 2^53 a float no longer tells which integer it was.
    if (number != std::trunc(number) || std::abs(number) > 0x1p53) {
      throw Unencodable{0, "not_integer", printed(number)};
    }
    return of_integer(static_cast<int64_t>(number));
  }

 private:
  int64_t hashed(Text text) const {
    const uint64_t print = fingerprint64(text);
    if (words_) {
      if (const int64_t id = words_->find(text, print); id != WordTable::kAbsent) return id;
    }
    if (rule_ == IdRule::kWhole) return print;
    return bucket(rule_ == IdRule::kMurmur ? murmur64(text) : print);
  }

  template <class Integer>
  int64_t of_integer(Integer number) const {
    if (!counts()) return hashed(Decimal(number).text());
    if (rule_ == IdRule::kModulo) {
      if constexpr (std::is_signed_v<Integer>) {
        if (number < 0) return first_ + count_ - 1 - modulus_.of(~number);
      }
      return bucket(number);
    }
    if (static_cast<uint64_t>(number) < static_cast<uint64_t>(count_)) return number;
    if (!out_of_range_) throw Unencodable{0, "out_of_range", printed(number)};
    return *out_of_range_;
  }

  int64_t parsed(Text text) const {
    Text digits = text;
    if (hex_ && digits.size() > 2 && digits[0] == '0' && (digits[1] | 0x20) == 'x') {
      digits.remove_prefix(2);
    }
    // Spreadsheets and pandas write whole numbers so.
    if (!hex_ && digits.size() > 2 && digits.substr(digits.size() - 2) == ".0") {
      digits.remove_suffix(2);
    }
    auto reads = [&](auto& number) {
      const char* end = digits.data() + digits.size();
      const auto result = std::from_chars(digits.data(), end, number, hex_ ? 16 : 10);
      return result.ec == std::errc{} && result.ptr == end;
    };
    if (uint64_t number; reads(number)) return of_integer(number);
    if (int64_t number; !hex_ && reads(number)) return of_integer(number);
    throw Unencodable{0, hex_ ? "not_hex" : "not_integer", std::string(text)};
  }

  const WordTable* words_;
  IdRule rule_;
  int64_t first_, count_;
  Modulus modulus_;
  std::optional<int64_t> out_of_range_;
  bool hex_;
};

// Some of the values, chosen by their positions.
template <class Values>
struct Chosen {
  Values values;
  const int64_t* positions;
  auto operator[](int64_t i) const { return values[positions[i]]; }
};

// Fingerprints are the commonest rule by far, so they are spared the mapper's choices.
template <class Values>
[[gnu::noinline]] void fingerprint_all(const Mapper mapper, const Values values, int64_t count,
                                       int64_t* __restrict ids) {
  using Value = std::decay_t<decltype(values[0])>;
  if constexpr (std::is_same_v<Value, Text>) {
    for (int64_t i = 0; i < count; ++i) ids[i] = mapper.bucket(fingerprint64(values[i]));
  } else if constexpr (std::is_integral_v<Value>) {
    // A run is printed before it is hashed, as loads from fresh stores would stall.
    constexpr int64_t kRun = 64;
    for (int64_t start = 0; start < count; start += kRun) {
      Decimal texts[kRun];
      const int64_t size = std::min(kRun, count - start);
      for (int64_t i = 0; i < size; ++i) new (texts + i) Decimal(values[start + i]);
      for (int64_t i = 0; i < size; ++i)
        ids[start + i] = mapper.bucket(fingerprint64(texts[i].text()));
    }
  }
}

// Encodes one column. `Values` are `Texts`, or a pointer to numbers. `any_each` can encode every
// column; the other two ways are faster for those that they suit.
template <class Values>
class Pass {
 public:
  Pass(const IdEncoder& encoder, const Rows& rows, Values values)
      : encoder_(encoder), rows_(rows), values_(values), mapper_(encoder) {
    if constexpr (kText) {
      const int64_t count = rows.values().length;
      splits_ = count && !encoder.separator.empty() &&
                values.span(0, count).find(encoder.separator) != Text::npos;
    }
  }

  void write(Encoded& out) {
    try {
      if (splits_) return any_each(out);
      if (no_value_is_missing() && (rows_.one_each() || keeps_lists(out))) return as_they_lie(out);
      if (!rows_.is_list() && encoder_.defaults.size() <= 1) return one_or_none(out);
      any_each(out);
    } catch (Unencodable&) {
      // Only the slow way keeps track of the row.
      Encoded again(out.shape, out.rows, out.width);
      try {
        any_each(again);
      } catch (Unencodable& fault) {
        fault.row = row_;
        throw;
      }
      out = std::move(again);
    }
  }

 private:
  static constexpr bool kText = !std::is_pointer_v<Values>;

  template <class Value>
  bool is_missing(Value value) const {
    if constexpr (kText) {
      return value.empty() & !encoder_.keep_empty;
    } else {
      return value != value;
    }
  }

  bool no_value_is_missing() const {
    if (rows_.values().has_nulls()) return false;
    const int64_t count = rows_.values().length;
    if constexpr (kText) {
      // An empty text makes a difference of -1, whose sign shows. This vectorises.
      int64_t signs = 0;
      for (int64_t i = 0; i < count; ++i) signs |= values_.offsets[i + 1] - values_.offsets[i] - 1;
      return signs >= 0 || encoder_.keep_empty;
    } else {
      return std::none_of(values_, values_ + count, [](auto value) { return value != value; });
    }
  }

  bool keeps_lists(const Encoded& out) const {
    if (out.shape || !encoder_.defaults.empty()) return false;
    if (!rows_.has_nulls()) return true;
    bool hidden = false;
    for (int64_t row = 0; row < rows_.size(); ++row) {
      hidden |= !rows_.valid(row) & (rows_.begin(row) != rows_.begin(row + 1));
    }
    return !hidden && !encoder_.missing;
  }

  template <class Some>
  void map_all(Some values, int64_t count, int64_t* ids) const {
    if (mapper_.only_fingerprints() && !std::is_same_v<Values, const double*>) {
      return fingerprint_all(mapper_, values, count, ids);
    }
    constexpr int64_t kAhead = 16;
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kText) {
        // A vocabulary is rarely in the cache, and to hash twice costs less than to wait for it.
        if (encoder_.words && i + kAhead < count) encoder_.words->expect(values[i + kAhead]);
      }
      ids[i] = mapper_(values[i]);
    }
  }

  // Each value gives one id, and the rows keep their lengths.
  void as_they_lie(Encoded& out) const {
    if (!out.shape) rows_.write_splits(out.offsets.data<int64_t>());
    if (rows_.has_nulls()) out.set_validity([&](int64_t row) { return rows_.valid(row); });
    out.values.resize(rows_.values().length * sizeof(int64_t));
    map_all(values_, rows_.values().length, out.values.data<int64_t>());
  }

  // A plain column with gaps, with no branch on them: it would be mispredicted too often.
  void one_or_none(Encoded& out) const {
    const int64_t rows = rows_.size();
    Buffer present((rows + 1) * sizeof(int64_t)), splits((rows + 1) * sizeof(int64_t));
    int64_t *positions = present.data<int64_t>(), *counts = splits.data<int64_t>();
    int64_t count = counts[0] = 0;
    out.set_validity([&, elements = rows_.values(), values = values_](int64_t row) {
      const bool has = elements.valid(row) & !is_missing(values[row]);
      positions[count] = row;
      counts[row + 1] = count += has;
      return has;
    });
    Buffer found(count * sizeof(int64_t));
    map_all(Chosen<Values>{values_, positions}, count, found.data<int64_t>());

    const auto other = encoder_.defaults.empty() ? encoder_.missing : encoder_.defaults[0];
    if (!out.shape && !other) {
      out.values = std::move(found);
      out.offsets = std::move(splits);
      return;
    }
    if (other) out.nulls = 0;
    if (!out.shape) rows_.write_splits(out.offsets.data<int64_t>());
    out.values.resize(rows * sizeof(int64_t));
    int64_t* ids = out.values.data<int64_t>();
    std::fill_n(ids, rows, other.value_or(0));
    for (int64_t i = 0; i < count; ++i) ids[positions[i]] = found.data<int64_t>()[i];
  }

  void any_each(Encoded& out) {
    const Elements elements = rows_.values();
    const size_t per_row = std::max<size_t>(encoder_.defaults.size(), 1);
    size_t most = elements.length + rows_.size() * per_row;
    if constexpr (kText) {
      const Text all = splits_ ? values_.span(0, elements.length) : "";
      most += std::count(all.begin(), all.end(), encoder_.separator[0]);
    }
    int64_t* const ids = out.values.room<int64_t>(most * sizeof(int64_t));
    int64_t* next = ids;

    auto add_missing = [&] {
      if (encoder_.missing) *next++ = *encoder_.missing;
    };
    auto add = [&](auto value) {
      if (is_missing(value)) return add_missing();
      *next++ = mapper_(value);
    };
    auto add_parts = [&](auto value) {
      if constexpr (kText) {
        const Text separator = encoder_.separator;
        for (size_t at; splits_ && (at = value.find(separator)) != Text::npos;) {
          add(value.substr(0, at));
          value.remove_prefix(at + separator.size());
        }
      }
      add(value);
    };
    for (int64_t row = 0; row < rows_.size(); ++row) {
      row_ = row;
      int64_t* const start = next;
      const bool valid = rows_.valid(row);
      const int64_t begin = rows_.begin(row), end = rows_.begin(row + 1);
      if (!valid) add_missing();
      for (int64_t i = begin; valid && i < end; ++i) {
        elements.valid(i) ? add_parts(values_[i]) : add_missing();
      }
      if (next == start) next = std::copy(encoder_.defaults.begin(), encoder_.defaults.end(), next);
      if (next == start && (out.shape || !valid || begin < end)) out.set_null(row);
      if (out.shape) {
        if (next == start) *start = 0;
        next = start + 1;
      } else {
        out.offsets.data<int64_t>()[row + 1] = next - ids;
      }
    }
    out.values.advance((next - ids) * sizeof(int64_t));
  }

  const IdEncoder& encoder_;
  const Rows& rows_;
  Values values_;
  Mapper mapper_;
  bool splits_ = false;
  int64_t row_ = 0;
};

}  // namespace

Encoded IdEncoder::encode(const Rows& rows, Shape shape) const {
  if (shape > 0) throw std::invalid_argument("ids are plain or in lists");
  Encoded out(shape, rows.size(), sizeof(int64_t));
  const Elements& values = rows.values();
  auto write = [&](auto typed) {
    Pass(*this, rows, typed).write(out);
    return std::move(out);
  };
  switch (values.format) {
    case 'u':
    case 'z':
      return write(Texts<int32_t>(values));
    case 'U':
    case 'Z':
      return write(Texts<int64_t>(values));
    case 'i':
      return write(values.data<int32_t>());
    case 'l':
      return write(values.data<int64_t>());
    case 'L':
      return write(values.data<uint64_t>());
    case 'g':
      return write(values.data<double>());
  }
  throw std::invalid_argument("ids can't be made from this type");
}

}  // namespace feedline
