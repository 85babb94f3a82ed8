// Operations that turn text and integers into int64 ids.
#include <charconv>
#include <cmath>

#include "core/decimal.h"
#include "program/operation.h"

namespace feedline {
namespace {

using Text = std::string_view;

// `finish(hash(text))` for each text, or for each integer's decimal text.
template <uint64_t (*kHash)(Text), class Finish>
Column each_hash(const Call& call, Finish finish) {
  if (call[0].storage == Storage::kText) {
    return each_row<int64_t>(call.size, call[0].valid, [=, texts = call[0].texts()](int64_t i) {
      return finish(kHash(texts[i]));
    });
  }
  auto ids = allocate<int64_t>(call.size);
  with_type<int64_t, uint64_t>(call[0].storage, [&, out = ids.get()](auto zero) {
    // A run is printed before it is hashed, as loads from fresh stores would stall.
    constexpr int64_t kRun = 64;
    const auto* numbers = call[0].values<decltype(zero)>();
    for (int64_t first = 0; first < call.size; first += kRun) {
      Decimal texts[kRun];
      const int64_t size = std::min(kRun, call.size - first);
      for (int64_t i = 0; i < size; ++i) new (texts + i) Decimal(numbers[first + i]);
      for (int64_t i = 0; i < size; ++i) out[first + i] = finish(kHash(texts[i].text()));
    }
  });
  return numbers_column(call.size, ids, call[0].valid);
}

// Some consecutive ids, from the first two settings.
struct Buckets {
  explicit Buckets(const Call& call)
      : first(call.integer(0)), count(std::max<int64_t>(call.integer(1), 1)), modulus(count) {}
  int64_t operator()(uint64_t hash) const { return uint64_t(first) + modulus.of(hash); }

  int64_t first, count;
  Modulus modulus;
};

Column fingerprint(const Call& call) {
  return each_hash<fingerprint64>(call, [](uint64_t hash) { return hash; });
}

// (texts or integers; first id, count, whether by TorchEasyRec's hash).
Column hash(const Call& call) {
  if (call.integer(2)) return each_hash<murmur64>(call, Buckets(call));
  return each_hash<fingerprint64>(call, Buckets(call));
}

// (texts; as for `hash`, words, their ids or the first of them). Other texts are hashed.
Column look_up(const Call& call) {
  const Buckets buckets(call);
  const Texts texts = call.texts(0).texts();
  const WordIndex& words = *call.setting<Shared<WordIndex>>(3);
  const Column* given = call.optional<Column>(4);
  if (given && given->size < words.size()) throw std::invalid_argument("a word has no id");
  const int64_t* known = given ? given->expect(Storage::kInt64).values<int64_t>() : nullptr;
  const int64_t first = given ? 0 : call.integer(4), murmur = call.integer(2);
  auto ids = allocate<int64_t>(call.size);
  words.find_each(texts, call.size, [&, out = ids.get()](int64_t i, int64_t at, uint64_t print) {
    out[i] = at < 0 ? buckets(murmur ? murmur64(texts[i]) : print) : known ? known[at] : first + at;
  });
  return numbers_column(call.size, ids, call[0].valid);
}

template <class Integer>
bool parse(Text digits, int base, Integer& number) {
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, number, base);
  return result.ec == std::errc{} && result.ptr == end;
}

Column parse_hex(const Call& call) {
  return each_row<uint64_t>(
      call.size, call[0].valid, [&, texts = call.texts(0).texts()](int64_t i) {
        Text digits = texts[i];
        if (digits.size() > 2 && digits[0] == '0' && (digits[1] | 0x20) == 'x')
          digits.remove_prefix(2);
        uint64_t number = 0;
        if (!parse(digits, 16, number) && call[0].validity()[i]) {
          throw BadRow{i, "expected up to 16 hexadecimal digits, found " + shown(call[0], i)};
        }
        return number;
      });
}

// `id_of(row, integer)` for each integer, or for the one that each text spells.
template <class IdOf>
Column each_integer(const Call& call, IdOf id_of) {
  if (call[0].storage != Storage::kText) {
    return with_type<int64_t, uint64_t>(call[0].storage, [&](auto zero) {
      const auto* numbers = call[0].values<decltype(zero)>();
      return each_row<int64_t>(call.size, call[0].valid,
                               [&](int64_t i) { return id_of(i, numbers[i]); });
    });
  }
  return each_row<int64_t>(call.size, call[0].valid, [&](int64_t i) -> int64_t {
    if (!call[0].validity()[i]) return 0;
    Text digits = call[0].texts()[i];
    // Spreadsheets and pandas write whole numbers so.
    if (digits.size() > 2 && digits.substr(digits.size() - 2) == ".0") digits.remove_suffix(2);
    if (uint64_t number; parse(digits, 10, number)) return id_of(i, number);
    if (int64_t number; parse(digits, 10, number)) return id_of(i, number);
    throw BadRow{i, "expected an integer, found " + shown(call[0], i)};
  });
}

// Integers keep their 64 bits, and so does the text that one prints as. Other text is hashed.
Column raw_id(const Call& call) {
  if (call[0].storage != Storage::kText) {
    return each_integer(call, [](int64_t, auto number) { return int64_t(number); });
  }
  return each_row<int64_t>(call.size, call[0].valid, [texts = call[0].texts()](int64_t i) {
    auto spells = [text = texts[i]](auto& number) {
      return parse(text, 10, number) && Decimal(number).text() == text;
    };
    if (uint64_t number; spells(number)) return int64_t(number);
    if (int64_t number; spells(number)) return number;
    return int64_t(fingerprint64(texts[i]));
  });
}

// Integers, or the texts that spell them, as int64.
Column exact_integer(const Call& call) {
  return each_integer(call, [&](int64_t row, auto number) -> int64_t {
    const bool fits = std::is_signed_v<decltype(number)> || int64_t(number) >= 0;
    if (fits || !call[0].validity()[row]) return number;
    throw BadRow{row, std::to_string(number) + " does not fit int64"};
  });
}

// (integers or texts; first id, count).
Column wrap_around(const Call& call) {
  return each_integer(call, [buckets = Buckets(call)](int64_t, auto number) -> int64_t {
    if constexpr (std::is_signed_v<decltype(number)>) {
      if (number < 0) return buckets.first + buckets.count - 1 - buckets.modulus.of(~number);
    }
    return buckets(number);
  });
}

// (integers or texts; count, the id of those that are not below it or None).
Column below(const Call& call) {
  const int64_t count = call.integer(0), *other = call.optional<int64_t>(1);
  return each_integer(call, [&](int64_t row, auto number) -> int64_t {
    if (uint64_t(number) < uint64_t(count) || !call[0].validity()[row]) return number;
    if (other) return *other;
    throw BadRow{row, "expected an id from 0 to " + std::to_string(count - 1) + ", found " +
                          std::to_string(number) +
                          ". Give more buckets, an out_of_range= id, or hash_buckets="};
  });
}

// Floats as the integers that they are. NaN is null.
Column whole(const Call& call) {
  return with_type<double, float>(call[0].storage, [&](auto zero) {
    const auto* numbers = call[0].values<decltype(zero)>();
    auto valid = allocate<uint8_t>(call.size);
    Column integers = each_row<int64_t>(call.size, {}, [&](int64_t i) -> int64_t {
      const double number = numbers[i];
      if (!(valid.get()[i] = call[0].validity()[i] && number == number)) return 0;
      // Beyond 2^53 a float no longer tells which integer it was.
      if (number == std::trunc(number) && std::abs(number) <= 0x1p53) return number;
      throw BadRow{i, "expected an integer, found " + shown(call[0], i)};
    });
    integers.set_validity(valid);
    return integers;
  });
}

// Floats as the shortest digits that tell them from all others, with no exponent. NaN is null.
Column print_floats(const Call& call) {
  return with_type<double, float>(call[0].storage, [&](auto zero) {
    const auto* numbers = call[0].values<decltype(zero)>();
    auto valid = allocate<uint8_t>(call.size);
    TextWriter writer;
    char digits[400];
    for (int64_t i = 0; i < call.size; ++i) {
      const auto number = numbers[i] + zero;  // Adding drops the sign of a zero.
      if ((valid.get()[i] = call[0].validity()[i] && number == number)) {
        const char* end =
            std::to_chars(digits, std::end(digits), number, std::chars_format::fixed).ptr;
        writer.append(std::string_view(digits, end - digits));
      }
      writer.finish_text();
    }
    Column texts = std::move(writer).finish();
    texts.set_validity(valid);
    return texts;
  });
}

const Operations operations{
    {"print_floats", print_floats},
    {"fingerprint", fingerprint},
    {"hash", hash},
    {"look_up", look_up},
    {"parse_hex", parse_hex},
    {"wrap_around", wrap_around},
    {"below", below},
    {"whole", whole},
    {"raw_id", raw_id},
    {"exact_integer", exact_integer},
};

}  // namespace
}  // namespace feedline
