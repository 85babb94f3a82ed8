#include "collate/piece.h"

#include <cmath>

namespace feedline {
namespace {

// Some consecutive elements of an Arrow array.
struct Slice {
  const ArrowArray* array;
  int64_t start;  // In the array's buffers: its own offset is included.
  int64_t length;

  bool has_nulls() const { return array->null_count != 0 && array->buffers[0]; }
  const uint8_t* validity() const { return static_cast<const uint8_t*>(array->buffers[0]); }
  bool valid(int64_t i) const { return validity()[(start + i) >> 3] >> ((start + i) & 7) & 1; }
  template <class T>
  const T* values() const {
    return static_cast<const T*>(array->buffers[1]) + start;
  }
  Slice child(int64_t index, int64_t first, int64_t count) const {
    return {array->children[index], array->children[index]->offset + first, count};
  }
};

template <class T>
T* allocate(Piece& piece, size_t count) {
  return piece.owned.emplace_back(count * sizeof(T)).template data<T>();
}

// Adds the level of `lists` to `input` and moves on to their elements.
template <class Offset>
bool descend(Slice& lists, Input& input, Piece& piece) {
  const Slice slice = lists;
  if (slice.length == 0) {
    input.levels.emplace_back();
    lists = slice.child(0, 0, 0);
    return true;
  }
  const Offset* offsets = slice.values<Offset>();
  if (slice.has_nulls()) {
    bool hidden = false;
    for (int64_t i = 0; i < slice.length; ++i) {
      hidden |= !slice.valid(i) & (offsets[i] != offsets[i + 1]);
    }
    if (hidden) return false;
  }
  lists = slice.child(0, offsets[0], offsets[slice.length] - offsets[0]);
  Offset uneven = lists.length != slice.length;
  if (!uneven) {
    for (int64_t i = 0; i < slice.length; ++i) uneven |= offsets[i + 1] - offsets[i] - 1;
  }
  Level& level = input.levels.emplace_back();
  if (!uneven) return true;
  if (sizeof(Offset) == 8 && offsets[0] == 0) {
    level.splits = slice.values<int64_t>();
    return true;
  }
  auto* splits = allocate<int64_t>(piece, slice.length + 1);
  for (int64_t i = 0; i <= slice.length; ++i) splits[i] = offsets[i] - offsets[0];
  level.splits = splits;
  return true;
}

template <class From, class To>
bool convert(Slice slice, Input& input, Piece& piece) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return false;
  } else {
    const From* from = slice.values<From>();
    To* to = allocate<To>(piece, slice.length);
    int lost = 0;
    for (int64_t i = 0; i < slice.length; ++i) {
      const From value = from[i];
      const To result = to[i] = static_cast<To>(value);
      if constexpr (std::is_integral_v<To>) {
        lost |= (static_cast<From>(result) != value) | (std::is_unsigned_v<From> & (result < 0));
      } else if constexpr (std::is_floating_point_v<From>) {
        lost |= std::isinf(result);
      }
    }
    input.items = reinterpret_cast<uint8_t*>(to);
    return !lost;
  }
}

template <class To>
bool convert_from(NumberType from, Slice slice, Input& input, Piece& piece) {
  if (from == NumberType{'i', 8}) return convert<int64_t, To>(slice, input, piece);
  if (from == NumberType{'i', 4}) return convert<int32_t, To>(slice, input, piece);
  if (from == NumberType{'i', 2}) return convert<int16_t, To>(slice, input, piece);
  if (from == NumberType{'i', 1}) return convert<int8_t, To>(slice, input, piece);
  if (from == NumberType{'u', 8}) return convert<uint64_t, To>(slice, input, piece);
  if (from == NumberType{'u', 4}) return convert<uint32_t, To>(slice, input, piece);
  if (from == NumberType{'f', 8}) return convert<double, To>(slice, input, piece);
  return false;
}

bool take_values(const Shortcut& shortcut, Slice slice, Input& input, Piece& piece) {
  const NumberType from = shortcut.stored, to = shortcut.wanted;
  input.width = to.second;
  if (from == to) {
    input.items = static_cast<const uint8_t*>(slice.array->buffers[1]) + slice.start * input.width;
    return true;
  }
  if (to == NumberType{'i', 8}) return convert_from<int64_t>(from, slice, input, piece);
  if (to == NumberType{'i', 4}) return convert_from<int32_t>(from, slice, input, piece);
  if (to == NumberType{'f', 4}) return convert_from<float>(from, slice, input, piece);
  return false;
}

// Makes a plain column's values lists of one, and its nulls empty lists.
void drop_nulls(Slice rows, Input& input, Piece& piece) {
  auto* splits = allocate<int64_t>(piece, rows.length + 1);
  auto* kept = allocate<uint8_t>(piece, (rows.length + 1) * input.width);
  with_width(input.width, [=, items = input.items](auto width) {
    int64_t count = splits[0] = 0;
    for (int64_t i = 0; i < rows.length; ++i) {
      std::memcpy(kept + count * width, items + i * width, width);
      splits[i + 1] = count += rows.valid(i);
    }
  });
  input.levels = {Level{splits}};
  input.items = kept;
}

// Makes each row one item.
bool fix_width(const Shortcut& shortcut, Slice rows, Input& input, Piece& piece) {
  const bool plain = input.levels.empty(), has_nulls = rows.has_nulls();
  const Level level = plain ? Level{} : input.levels[0];
  const int64_t count = *shortcut.count;
  if (input.levels.size() > 1 || (has_nulls && !shortcut.fill)) return false;
  if (!level.splits && count != 1) return false;
  for (int64_t i = 0; level.splits && i < rows.length; ++i) {
    if (level[i + 1] - level[i] != count && (!has_nulls || rows.valid(i))) return false;
  }
  const size_t value_width = input.width;
  input.levels.clear();
  input.width *= count;
  if (!has_nulls) return true;

  constexpr size_t kMostFilledBytes = size_t{1} << 31;
  if (shortcut.fill->size() != input.width) return false;
  if (rows.length * input.width > kMostFilledBytes) return false;
  auto* filled = allocate<uint8_t>(piece, rows.length * input.width);
  const auto* fill = reinterpret_cast<const uint8_t*>(shortcut.fill->data());
  with_width(input.width, [=, items = input.items](auto width) {
    for (int64_t i = 0; i < rows.length; ++i) {
      // Chosen by index, because a branch on nulls is mispredicted too often.
      const uint8_t* choices[] = {fill, items + level[i] * value_width};
      std::memcpy(filled + i * width, choices[rows.valid(i)], width);
    }
  });
  input.items = filled;
  return true;
}

}  // namespace

bool take_shortcut(const Shortcut& shortcut, const ArrowArray& batch, Piece& piece) {
  if (shortcut.column >= batch.n_children || batch.length != piece.rows) return false;
  const Slice rows = Slice{&batch, 0, 0}.child(shortcut.column, batch.offset, batch.length);
  Slice values = rows;
  Input input;
  for (bool large : shortcut.large_lists) {
    if (!(large ? descend<int64_t> : descend<int32_t>)(values, input, piece)) return false;
  }
  const bool plain = input.levels.empty();
  if (!plain && values.has_nulls()) return false;
  if (!take_values(shortcut, values, input, piece)) return false;
  if (shortcut.count) {
    if (!fix_width(shortcut, rows, input, piece)) return false;
  } else if (plain && rows.has_nulls()) {
    drop_nulls(rows, input, piece);
  } else if (plain) {
    input.levels.emplace_back();
  }
  piece.inputs.at(shortcut.slot) = std::move(input);
  return true;
}

}  // namespace feedline
