#include "core/arrow_type.h"
#include "core/taking.h"

namespace feedline {
namespace {

// Some consecutive elements of an array.
struct Slice {
  const ArrowType& type;
  const Shared<ArrowArray>& array;
  int64_t first;  // In its buffers: its own offset is included.
  int64_t count;

  template <class T>
  Shared<T> buffer(int index, int64_t skipped) const {
    if (!array->buffers[index] || !count) return shared<T>(Buffer());
    return {array, static_cast<const T*>(array->buffers[index]) + skipped};
  }

  Column child(int64_t index, int64_t start, int64_t size) const {
    return import_column(type.children.at(index), {array, array->children[index]}, start, size);
  }

  // As int64, and with `from_zero` less the first.
  Shared<int64_t> offsets(bool from_zero) const {
    if (count && type.width == 8 && !(from_zero && first_offset()))
      return buffer<int64_t>(1, first);
    auto made = allocate<int64_t>(count + 1);
    int64_t* out = made.get();
    const int64_t shift = from_zero ? first_offset() : 0;
    auto copy = [&](auto held) {
      for (int64_t i = 0; i <= count; ++i) out[i] = held.get()[i] - shift;
    };
    if (!count || !type.width) {
      for (int64_t i = 0; i <= count; ++i) out[i] = count ? (first + i) * type.length - shift : 0;
    } else {
      type.width == 8 ? copy(buffer<int64_t>(1, first)) : copy(buffer<int32_t>(1, first));
    }
    return made;
  }

  int64_t first_offset() const {
    if (!count || !type.width) return count ? first * type.length : 0;
    return type.width == 8 ? *buffer<int64_t>(1, first) : *buffer<int32_t>(1, first);
  }

  Column lists(const Shared<uint8_t>& valid) const {
    if (!type.width) {
      Column values = child(0, first_offset(), count * type.length);
      return blanked(even_lists_column(count, type.length, std::move(values)), valid);
    }
    const Shared<int64_t> splits = offsets(true);
    const int64_t* at = splits.get();
    Column values = child(0, first_offset(), at[count]);
    bool hides = false;  // Arrow lets a null list have values.
    for (int64_t i = 0; valid && i < count; ++i) hides |= !valid.get()[i] & (at[i] != at[i + 1]);
    if (hides) return blanked(lists_column(count, splits, std::move(values)), valid);
    return lists_column(count, splits, std::move(values), valid);
  }

  Column dictionary(const Column& indices) const {
    const int64_t size = array->dictionary->length;
    Column words = import_column(type.children[0], {array, array->dictionary}, 0, size);
    auto picks = allocate<int64_t>(count);
    with_any_number(indices.storage, [&, out = picks.get(), valid = indices.validity()](auto zero) {
      const auto* given = indices.values<decltype(zero)>();
      for (int64_t i = 0; i < count; ++i) {
        out[i] = valid[i] && uint64_t(given[i]) < uint64_t(size) ? int64_t(given[i]) : -1;
      }
    });
    return looked_up(std::move(words), std::move(picks), count);
  }
};

}  // namespace

Shared<uint8_t> unpacked(const void* buffer, int64_t first, int64_t count) {
  const int64_t lead = first % 8, size = (lead + count + 7) / 8;
  auto flags = allocate<uint8_t>(8 * size);
  const uint8_t* bits = static_cast<const uint8_t*>(buffer) + first / 8;
  uint8_t* out = flags.get();
  for (int64_t i = 0; count && i < size; ++i) {
    const uint64_t apart = bits[i] * 0x0101010101010101ull & 0x8040201008040201;
    const uint64_t ones = (apart + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
    std::memcpy(out + 8 * i, &ones, 8);
  }
  return {flags, out + lead};
}

Column import_column(const ArrowType& type, const Shared<ArrowArray>& array, int64_t first,
                     int64_t count) {
  if (first < 0 || count < 0 || first + count > array->length) {
    throw std::invalid_argument("an Arrow array is too short");
  }
  const Slice slice{type, array, array->offset + first, count};
  Column column{type.storage, count, type.width, {}, {}, {}, {}, {}};
  if (type.is_null) {
    const std::vector<int64_t> none(count, -1);
    return column.size = 0, take(column, none.data(), count);
  }
  if (array->null_count != 0 && array->buffers[0]) {
    column.set_validity(unpacked(array->buffers[0], slice.first, count));
  }
  switch (type.storage) {
    case Storage::kList:
      return slice.lists(column.valid);
    case Storage::kStruct: {
      std::vector<Column> fields;
      for (size_t i = 0; i < type.children.size(); ++i) {
        fields.push_back(slice.child(i, slice.first, count));
      }
      return struct_column(count, std::move(fields), column.valid);
    }
    case Storage::kText: {
      const Shared<int64_t> starts = slice.offsets(false);
      return texts_column(count, slice.buffer<char>(type.width ? 2 : 1, 0), starts,
                          {starts, starts.get() + 1}, column.valid);
    }
    case Storage::kBool:
      column.data = unpacked(array->buffers[1], slice.first, count);
      return column;
    default:
      column.data = slice.buffer<uint8_t>(1, slice.first * type.width);
      return type.is_dictionary ? slice.dictionary(column) : column;
  }
}

}  // namespace feedline
