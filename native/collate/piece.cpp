#include "collate/piece.h"

#include "core/taking.h"

namespace feedline {
namespace {

bool has_picks(const Column& column) {
  return column.storage == Storage::kPicked ||
         (column.storage == Storage::kList && has_picks(column.child()));
}

Column without_picks(Column column) {
  if (!has_picks(column)) return column;
  column = unpicked(std::move(column));
  if (column.storage == Storage::kList) column.children = without_picks(column.child());
  return column;
}

}  // namespace

Input::Input(const Column& given, int64_t rows, size_t depth, size_t width)
    : width(width), column(is_windows(given) ? given : without_picks(repeated(given, rows))) {
  if (is_windows(column)) {
    const Column &values = column.child(), &form = column.children.at(1);
    if (depth != 1 || column.size != rows || form.width != int64_t(width)) {
      throw std::invalid_argument("windows don't have the shape of their slot");
    }
    levels = {column.splits()}, items = values.values<uint8_t>(), stops = column.stops.get();
    copier = feedline::copier(values.storage, form.storage);
    streamer = feedline::streamer(values.storage, form.storage);
    return;
  }
  const Column* level = &column;
  for (; levels.size() < depth; level = &level->child()) {
    levels.push_back(level->expect(Storage::kList).splits());
  }
  const int64_t count = level->size;
  while (level->storage == Storage::kList) level = &level->child();
  if (level->storage > Storage::kFixed || level->size * level->width != count * int64_t(width)) {
    throw std::invalid_argument("items don't have the width of their slot");
  }
  items = level->values<uint8_t>();
}

const Shared<void>* Input::own_items() const {
  const Column* level = &column;
  for (; level->storage == Storage::kList; level = &level->child()) {
    if (level->children.is_shared()) return nullptr;
  }
  return !stops && !level->bytes && level->data.use_count() == 1 ? &level->data : nullptr;
}

std::shared_ptr<Piece> Piece::part(int64_t start, int64_t stop) const {
  if (whole || start < 0 || start > stop || stop > rows) {
    throw std::out_of_range("the part lies outside the piece");
  }
  auto part = std::make_shared<Piece>();
  part->whole = shared_from_this(), part->first = start, part->rows = stop - start;
  return part;
}

void Piece::offer_items() {
  for (const Input& input : inputs) offered.push_back(input.own_items());
}

}  // namespace feedline
