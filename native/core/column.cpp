#include "core/column.h"

#include <algorithm>
#include <functional>

#include "core/decimal.h"

namespace feedline {

Children::Children(Column only) : first_(std::make_shared<Column>(std::move(only))), size_(1) {}

Children::Children(std::vector<Column> fields) : size_(fields.size()) {
  const auto owner = std::make_shared<std::vector<Column>>(std::move(fields));
  first_ = {owner, owner->data()};
}

int64_t Column::owner_of(int64_t element) const {
  const int64_t* at = values<int64_t>();
  if (!at) return element / std::max<int64_t>(width, 1);
  return std::upper_bound(at, at + size, element) - at - 1;
}

void Column::set_validity(Shared<uint8_t> flags) {
  valid = flags && std::memchr(flags.get(), 0, size) ? std::move(flags) : nullptr;
}

const Column& Column::expect(Storage expected) const {
  if (storage != expected) throw std::invalid_argument("an operation got the wrong type of column");
  return *this;
}

Column texts_column(int64_t size, Shared<char> bytes, Shared<int64_t> starts, Shared<int64_t> stops,
                    Shared<uint8_t> valid) {
  Column texts{Storage::kText,   size, 0, {}, std::move(starts), std::move(stops),
               std::move(bytes), {}};
  texts.set_validity(std::move(valid));
  return texts;
}

Column lists_column(int64_t size, Shared<int64_t> splits, Column child, Shared<uint8_t> valid) {
  int64_t uneven = child.size != size;
  if (!uneven) {
    for (int64_t i = 0; i < size; ++i) uneven |= splits.get()[i] ^ i;
  }
  Column lists = even_lists_column(size, 1, std::move(child));
  if (uneven) lists.data = std::move(splits);
  lists.set_validity(std::move(valid));
  return lists;
}

Column even_lists_column(int64_t size, int64_t length, Column child) {
  return {Storage::kList, size, length, {}, {}, {}, {}, std::move(child)};
}

Column struct_column(int64_t size, std::vector<Column> fields, Shared<uint8_t> valid) {
  Column structs{Storage::kStruct, size, 0, {}, {}, {}, {}, std::move(fields)};
  structs.set_validity(std::move(valid));
  return structs;
}

Column holding(Column lists, Column values) {
  if (lists.expect(Storage::kList).splits()[lists.size] != values.size) {
    throw std::invalid_argument("values don't fit their lists");
  }
  lists.children = std::move(values);
  return lists;
}

Shared<uint8_t> both_valid(const Shared<uint8_t>& one, const Shared<uint8_t>& other, int64_t size) {
  if (!one || !other) return one ? one : other;
  auto both = allocate<uint8_t>(size);
  std::transform(one.get(), one.get() + size, other.get(), both.get(), std::bit_and<>());
  return both;
}

Column printed(const Column& integers) {
  auto bytes = allocate<Decimal>(integers.size);
  auto starts = allocate<int64_t>(integers.size), stops = allocate<int64_t>(integers.size);
  const auto* base = reinterpret_cast<const char*>(bytes.get());
  with_type<int64_t, uint64_t>(integers.storage, [&](auto zero) {
    const auto* numbers = integers.values<decltype(zero)>();
    for (int64_t i = 0; i < integers.size; ++i) {
      const std::string_view text = (new (bytes.get() + i) Decimal(numbers[i]))->text();
      stops.get()[i] = (starts.get()[i] = text.data() - base) + text.size();
    }
  });
  return texts_column(integers.size, {bytes, base}, starts, stops, integers.valid);
}

Column TextWriter::finish(Shared<uint8_t> valid) && {
  const int64_t size = offsets_.size() / sizeof(int64_t) - 1;
  const Shared<int64_t> starts = shared<int64_t>(std::move(offsets_));
  return texts_column(size, shared<char>(std::move(bytes_)), starts, {starts, starts.get() + 1},
                      std::move(valid));
}

}  // namespace feedline
