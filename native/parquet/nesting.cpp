#include "parquet/nesting.h"

#include <algorithm>

#include "core/taking.h"
#include "parquet/encodings.h"
#include "parquet/spreading.h"

namespace feedline {
namespace {

// The entries that are rows of some type on the path: those which reach into the innermost list
// around it, and don't go on with a deeper one.
struct Depth {
  int repetition = 0, in_list = 0;
  int definition = 0;  // That of an entry whose parents are all there.
};

// A bit for each of 64 levels that is 0. They are all 0 or 1.
uint64_t zeros_among(const uint8_t* levels) {
  uint64_t ones = 0;
  for (int i = 0; i < 64; i += 8)
    ones |= load<uint64_t>(levels + i) * 0x0102040810204080 >> 56 << i;
  return ~ones;
}

class Nesting {
 public:
  Nesting(const Leaf& leaf, LeafRows rows) : leaf_(leaf), rows_(std::move(rows)) {
    if (rows_.present == rows_.entries) rows_.definitions = Buffer();
    if (rows_.repetitions.size() && *rows_.repetitions.data()) throw Malformed{};
  }

  Column column(LeafPath::const_iterator path, int64_t size, Depth depth) {
    const ArrowType& type = **path;
    depth.definition += type.is_nullable;
    if (type.children.empty()) return values(type, size, depth);
    Shared<uint8_t> valid = type.is_nullable ? reaching(depth, size) : nullptr;
    if (type.storage == Storage::kStruct) {
      return struct_column(size, {column(path + 1, size, depth)}, std::move(valid));
    }
    const Depth inner{depth.repetition + 1, depth.definition + 1, depth.definition + 1};
    const auto splits = allocate<int64_t>(size + 1);
    leaf_.most_repetition == 1 ? split_rows(splits.get(), size, inner.in_list)
                               : split(splits.get(), size, depth, inner);
    Column child = column(path + 1, splits.get()[size], inner);
    Column lists = lists_column(size, splits, std::move(child), std::move(valid));
    return type.width ? lists : evened(std::move(lists), type.length);
  }

 private:
  const uint8_t* repetitions() const { return rows_.repetitions.data(); }
  const uint8_t* definitions() const { return rows_.definitions.data(); }

  // For each row at that depth, whether it is there. Null if all entries are.
  Shared<uint8_t> reaching(Depth depth, int64_t size) const {
    const uint8_t *levels = definitions(), *repeats = repetitions();
    if (!levels) return {};
    const auto flags = allocate<uint8_t>(size);
    uint8_t* out = flags.get();
    const uint8_t wanted = depth.definition;
    const int64_t entries = rows_.entries;
    if (size == entries) {
      for (int64_t i = 0; i < size; ++i) out[i] = levels[i] >= wanted;
      return flags;
    }
    uint8_t least = wanted;
    for (int64_t i = 0; i < entries; ++i) least = std::min(least, levels[i]);
    if (least == wanted) return {};
    for (int64_t i = 0; i < entries; ++i) {
      *out = levels[i] >= wanted;
      out += (repeats[i] <= depth.repetition) & (levels[i] >= depth.in_list);
    }
    return flags;
  }

  void split(int64_t* splits, int64_t size, Depth outer, Depth inner) const {
    const uint8_t *levels = definitions(), *repeats = repetitions();
    int64_t elements = 0, list = 0;
    for (int64_t i = 0, earlier = 0; i < rows_.entries; ++i) {
      const int level = levels ? levels[i] : leaf_.most_definition;
      // Only a list that has an element can go on, and only with another.
      if (repeats[i] == inner.repetition && std::min<int>(level, earlier) < inner.in_list) {
        throw Malformed{};
      }
      splits[list] = elements;
      list += repeats[i] <= outer.repetition && level >= outer.in_list;
      elements += repeats[i] <= inner.repetition && level >= inner.in_list;
      earlier = level;
    }
    splits[size] = elements;
  }

  // The same for the only list on a path, with a step for each row and not for each entry.
  void split_rows(int64_t* splits, int64_t size, uint8_t in_list) const {
    const int64_t entries = rows_.entries;
    uint8_t* const repeats = rows_.repetitions.data();
    if (entries) std::memset(repeats + entries, 1, Buffer::kSlack);
    int64_t* out = splits;
    for (int64_t first = 0; first < entries; first += 64) {
      for (uint64_t starts = zeros_among(repeats + first); starts; starts &= starts - 1) {
        *out++ = first + __builtin_ctzll(starts);
      }
    }
    splits[size] = entries;
    const uint8_t* levels = definitions();
    if (!levels) return;
    int64_t empty = 0, misfits = 0;
    for (int64_t row = 0; row < size; ++row) {
      const bool is_empty = levels[splits[row]] < in_list;
      misfits |= is_empty & (splits[row + 1] - splits[row] > 1);
      splits[row] -= empty;
      empty += is_empty;
    }
    splits[size] -= empty;
    uint8_t strays = 0;
    for (int64_t i = 0; i < entries; ++i) strays |= (levels[i] < in_list) & repeats[i];
    if (misfits || strays) throw Malformed{};
  }

  static Column evened(Column lists, int64_t length) {
    for (int64_t row = 0; row < lists.size; ++row) {
      if (lists.validity()[row] && lists.splits().length(row) != length) throw Malformed{};
    }
    return lists.valid ? lists : even_lists_column(lists.size, length, lists.child());
  }

  Column values(const ArrowType& type, int64_t size, Depth depth) {
    const bool levels_are_flags = leaf_.most_definition == 1 && !leaf_.most_repetition;
    const Shared<uint8_t> there = size == rows_.present ? nullptr
                                  : levels_are_flags ? shared<uint8_t>(std::move(rows_.definitions))
                                                     : reaching(depth, size);
    // What can't be null itself is absent only under a null struct.
    const Shared<uint8_t> valid = type.is_nullable ? there : nullptr;
    const auto spaced = [&](Buffer& dense, auto absent) {
      return shared<decltype(absent)>(spread(std::move(dense), there.get(), size, absent));
    };
    if (rows_.words) {
      const auto picks = spaced(rows_.values, int64_t{valid ? -1 : 0});
      return valid ? looked_up(*rows_.words, picks, size) : picked(*rows_.words, picks, size);
    }
    if (type.storage == Storage::kText) {
      return texts_column(size, shared<char>(std::move(rows_.bytes)),
                          spaced(rows_.values, int64_t{}), spaced(rows_.stops, int64_t{}), valid);
    }
    const auto data = [&](auto zero) -> Shared<void> {
      using T = decltype(zero);
      if (sizeof(T) == width_of(leaf_.physical)) return spaced(rows_.values, zero);
      Buffer narrow(rows_.present * sizeof(T));
      std::copy_n(rows_.values.data<uint32_t>(), rows_.present, narrow.data<T>());
      return spaced(narrow, zero);
    };
    Shared<void> held = type.width == 8   ? data(uint64_t{})
                        : type.width == 4 ? data(uint32_t{})
                        : type.width == 2 ? data(uint16_t{})
                                          : data(uint8_t{});
    return {type.storage, size, type.width, valid, std::move(held), {}, {}, {}};
  }

  const Leaf& leaf_;
  LeafRows rows_;
};

size_t leaf_count(const ArrowType& type) {
  size_t count = type.children.empty();
  for (const ArrowType& child : type.children) count += leaf_count(child);
  return count;
}

bool is_shaped_alike(const Column& one, const Column& other) {
  if (one.size != other.size || !one.valid != !other.valid) return false;
  if (one.valid && std::memcmp(one.valid.get(), other.valid.get(), one.size)) return false;
  int64_t difference = 0;
  for (int64_t row = 0; one.storage == Storage::kList && row <= one.size; ++row) {
    difference |= one.splits()[row] ^ other.splits()[row];
  }
  return !difference;
}

}  // namespace

std::vector<LeafPath> paths_in(const ArrowType& type) {
  if (type.children.empty()) return {{&type}};
  std::vector<LeafPath> paths;
  for (const ArrowType& child : type.children) {
    for (LeafPath& path : paths_in(child)) {
      path.insert(path.begin(), &type);
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

bool fits(const LeafPath& path, const Leaf& leaf) {
  int64_t nullable = 0, lists = 0;
  for (const ArrowType* type : path) {
    if (type->is_dictionary || type->is_null) return false;
    nullable += type->is_nullable, lists += type->storage == Storage::kList;
  }
  if (lists != leaf.most_repetition || nullable + lists != leaf.most_definition ||
      leaf.most_definition > UINT8_MAX) {
    return false;
  }
  const ArrowType& type = *path.back();
  const bool is_integer = type.storage >= Storage::kInt8 && type.storage <= Storage::kUInt64;
  switch (leaf.physical) {
    case kBoolean:
      return type.storage == Storage::kBool;
    case kInt32:
      return is_integer && type.width <= 4;
    case kInt64:
      return is_integer && type.width == 8;
    case kFloat:
      return type.storage == Storage::kFloat32;
    case kDouble:
      return type.storage == Storage::kFloat64;
    case kByteArray:
      return type.storage == Storage::kText && type.width;
  }
  return false;
}

Column nested(const LeafPath& path, const Leaf& leaf, int64_t size, LeafRows rows) {
  return Nesting(leaf, std::move(rows)).column(path.begin(), size, {});
}

Column merged(const ArrowType& type, std::vector<Column> leaves) {
  Column whole = leaves.front();
  if (leaves.size() == 1) return whole;
  for (Column& leaf : leaves) {
    if (!is_shaped_alike(whole, leaf)) throw Malformed{};
    leaf = Column(leaf.child());
  }
  std::vector<Column> children;
  auto next = leaves.begin();
  for (const ArrowType& child : type.children) {
    const auto first = std::exchange(next, next + leaf_count(child));
    children.push_back(merged(child, {first, next}));
  }
  whole.children = std::move(children);
  return whole;
}

}  // namespace feedline
