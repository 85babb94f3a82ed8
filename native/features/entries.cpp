// Operations that find keys among those of a map. A map is a list of keys and one of values.
#include "program/operation.h"

namespace feedline {
namespace {

// Finds keys in one map after another. Of equal keys the last counts.
class Finder {
 public:
  explicit Finder(const Column& maps)
      : splits_(maps.expect(Storage::kList).splits()),
        keys_(unpicked(maps.child())),
        texts_(keys_.expect(Storage::kText).texts()) {}

  // The position in the map, or -1.
  int64_t find(int64_t map, std::string_view key) {
    // An index pays only for a map that is asked often.
    constexpr int64_t kShort = 4, kOften = 4;
    const int64_t first = splits_[map], length = splits_.length(map);
    auto is_at = [&](int64_t at) { return same_text(texts_[first + at], key); };
    asked_ = map == map_ ? asked_ + 1 : 0;
    map_ = map;
    if (length > kShort && asked_ == kOften) index(first, length);
    if (length > kShort && asked_ >= kOften) return slots_.find(fingerprint64(key), is_at);
    int64_t at = length - 1;
    while (at >= 0 && !is_at(at)) --at;
    return at;
  }

 private:
  void index(int64_t first, int64_t length) {
    slots_ = WordSlots(2 * length);
    for (int64_t at = length; at--;) {
      const std::string_view key = texts_[first + at];
      slots_.add(fingerprint64(key), at,
                 [&](int64_t other) { return texts_[first + other] == key; });
    }
  }

  Splits splits_;
  Column keys_;
  Texts texts_;
  WordSlots slots_;
  int64_t map_ = -1, asked_ = 0;
};

// (maps' keys, lists of keys; a key that takes every entry, or None): the positions of the hits.
Column look_in(const Call& call) {
  const Indirect maps(call[0]), rows(call[1]);
  const Splits splits = rows.column.expect(Storage::kList).splits();
  const Column keys = unpicked(rows.column.child());
  const Texts wanted = keys.expect(Storage::kText).texts();
  const std::string* every = call.optional<std::string>(0);
  Finder finder(maps.column);
  ListPicker picker(call.size);
  for (int64_t row = 0; row < call.size; ++row) {
    for (int64_t i = splits[rows[row]], end = splits[rows[row] + 1]; i < end; ++i) {
      if (every && wanted[i] == *every) {
        picker.add_range(0, maps.column.splits().length(maps[row]));
      } else if (const int64_t at = finder.find(maps[row], wanted[i]); at >= 0) {
        picker.add(at);
      }
    }
    picker.finish_row();
  }
  return std::move(picker).positions();
}

// (keys, weights, keys, weights): the sum of products over shared keys. Null if a map is empty.
Column dot_product(const Call& call) {
  const Column query = unpicked(call.lists(0).child()), document = unpicked(call.lists(2).child());
  auto weights_of = [&](size_t input) {
    return unpicked(holding(call[input - 1], call.lists(input).child()).child())
        .expect(Storage::kFloat64);
  };
  const Column query_weights = weights_of(1), document_weights = weights_of(3);
  const Splits asked = call[0].splits(), held = call[2].splits();
  Finder finder(call[2]);
  auto valid = allocate<uint8_t>(call.size);
  std::vector<double> totals;
  Column sums = each_row<double>(call.size, {}, [&](int64_t row) {
    valid.get()[row] = asked.length(row) && held.length(row);
    totals.assign(held.length(row), 0);
    for (int64_t i = held[row]; i < held[row + 1]; ++i) {
      totals[finder.find(row, document.texts()[i])] += document_weights.values<double>()[i];
    }
    double sum = 0;
    for (int64_t i = asked[row]; i < asked[row + 1]; ++i) {
      const int64_t at = finder.find(row, query.expect(Storage::kText).texts()[i]);
      if (at >= 0) sum += query_weights.values<double>()[i] * totals[at];
    }
    return sum;
  });
  sums.set_validity(valid);
  return sums;
}

const Operations operations{{"look_in", look_in, Inputs::kIndirect}, {"dot_product", dot_product}};

}  // namespace
}  // namespace feedline
