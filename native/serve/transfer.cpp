// A column is its storage, size and width, its validity if it has any, and then its values: bytes,
// or splits followed by bytes or by a child, or fields.
#include "serve/transfer.h"

namespace feedline {
namespace {

template <class T>
std::shared_ptr<T> read_array(FileReader& file, int64_t count, int64_t width = sizeof(T)) {
  file.expect_room(count, width);
  const auto memory = shared<T>(Buffer(count * width));
  file.plain(memory.get(), count * width);
  return memory;
}

std::shared_ptr<uint8_t> read_flags(FileReader& file, int64_t count) {
  const auto flags = read_array<uint8_t>(file, count);
  file.expect(std::all_of(flags.get(), flags.get() + count, [](uint8_t flag) { return flag < 2; }));
  return flags;
}

std::shared_ptr<int64_t> read_splits(FileReader& file, int64_t size) {
  const auto splits = read_array<int64_t>(file, size + 1);
  file.expect(*splits == 0 && std::is_sorted(splits.get(), splits.get() + size + 1));
  return splits;
}

template <class Length>
void write_splits(FileWriter& file, int64_t size, Length length) {
  int64_t split = 0;
  file(split);
  for (int64_t i = 0; i < size; ++i) file(split += length(i));
}

}  // namespace

void transfer(FileWriter& file, Column& given) {
  Column column = unpicked(given);
  bool has_nulls = bool(column.valid);
  file(column.storage, column.size, column.width, has_nulls);
  file.plain(column.valid.get(), has_nulls * column.size);
  if (column.storage <= Storage::kFixed)
    return file.plain(column.data.get(), column.size * column.width);
  if (column.storage == Storage::kText) {
    write_splits(file, column.size, [&](int64_t i) { return column.texts()[i].size(); });
    for (int64_t i = 0; i < column.size; ++i) file.bytes += column.texts()[i];
    return;
  }
  if (column.storage == Storage::kList) {
    write_splits(file, column.size, [&](int64_t i) { return column.splits().length(i); });
  }
  std::vector<Column> children(column.children.begin(), column.children.end());
  file(children);
}

void transfer(FileReader& file, Column& column) {
  bool has_nulls = false;
  file(column.storage, column.size, column.width, has_nulls);
  const int64_t size = column.size;
  file.expect(column.storage < Storage::kPicked && 0 <= size && size <= INT32_MAX);
  if (has_nulls) column.set_validity(read_flags(file, size));
  if (column.storage <= Storage::kFixed) {
    auto width_of = [](auto zero) -> int64_t { return sizeof zero; };
    file.expect(column.storage == Storage::kFixed
                    ? 0 < column.width && column.width <= 32
                    : column.width == with_any_number(column.storage, width_of));
    column.data = column.storage == Storage::kBool ? read_flags(file, size)
                                                   : read_array<uint8_t>(file, size, column.width);
    return;
  }
  const auto splits = column.storage == Storage::kStruct ? nullptr : read_splits(file, size);
  if (column.storage == Storage::kText) {
    const auto bytes = read_array<char>(file, splits.get()[size]);
    column = texts_column(size, bytes, splits, {splits, splits.get() + 1}, column.valid);
    return;
  }
  std::vector<Column> children;
  file(children);
  for (const Column& child : children)
    file.expect(child.size == (splits ? splits.get()[size] : size));
  if (!splits) {
    column = struct_column(size, std::move(children), column.valid);
    return;
  }
  file.expect(children.size() == 1);
  for (int64_t i = 0; i < size; ++i) {
    file.expect(column.validity()[i] || splits.get()[i] == splits.get()[i + 1]);
  }
  column = lists_column(size, splits, children[0], column.valid);
}

}  // namespace feedline
