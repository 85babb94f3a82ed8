#include "collate/piece.h"

#include "core/taking.h"

namespace feedline {

Input::Input(const Column& given, int64_t rows, size_t depth, size_t width) : width(width) {
  Column column = repeated(given, rows);
  for (size_t level = 0; level < depth; ++level) {
    levels.push_back(column.expect(Storage::kList).splits());
    if (column.data) owners.push_back(column.data);
    column = unpicked(column.child());
  }
  const int64_t count = column.size;
  while (column.storage == Storage::kList) column = unpicked(column.child());
  if (column.storage > Storage::kFixed || column.size * column.width != count * int64_t(width)) {
    throw std::invalid_argument("items don't have the width of their slot");
  }
  items = column.values<uint8_t>();
  owners.push_back(column.data);
  if (column.bytes) owners.push_back(column.bytes);
}

}  // namespace feedline
