#include "parquet/footer.h"

#include <algorithm>

#include "parquet/thrift.h"

namespace feedline {
namespace {

// The usual limits of a page, for footers that don't count them.
constexpr int64_t kPageBytes = 1 << 20, kPageRows = 20'000;

std::vector<Leaf> read_leaves(Thrift& thrift) {
  enum { kRequired, kOptional, kRepeated };
  struct Group {
    int64_t children_left;
    Leaf levels;
  };
  std::vector<Group> open;
  std::vector<Leaf> leaves;
  thrift.each(Thrift::kList, [&] {
    int64_t physical = -1, repetition = kRequired, children = 0;
    thrift.fields([&](int id, int type) {
      // Some writers give the root a repetition of -1.
      if (id == 3 && type == Thrift::kI32) return repetition = thrift.integer(), true;
      return (id == 1 && thrift.read(type, physical)) || (id == 5 && thrift.read(type, children));
    });
    while (!open.empty() && !open.back().children_left) open.pop_back();
    if (open.empty()) return open.push_back({children, {}});
    Leaf own = open.back().levels;
    --open.back().children_left;
    own.physical = physical;
    own.most_definition += repetition != kRequired;
    own.most_repetition += repetition == kRepeated;
    children || physical < 0 ? open.push_back({children, own}) : leaves.push_back(own);
  });
  return leaves;
}

int64_t read_data_pages(Thrift& thrift) {
  int64_t kind = -1, count = 0;
  thrift.fields([&](int id, int type) {
    return (id == 1 && thrift.read(type, kind)) || (id == 3 && thrift.read(type, count));
  });
  return kind == kDataPage || kind == kDataPageV2 ? count : 0;
}

void read_chunk_metadata(Thrift& thrift, Chunk& chunk) {
  int64_t dictionary_start = 0, noted_text = -1, shorter_bound = INT32_MAX, bounds = 0;
  const auto of_bounds = [&](int id, int type) {
    if ((id != 5 && id != 6) || type != Thrift::kBinary) return false;
    return ++bounds, shorter_bound = std::min<int64_t>(shorter_bound, thrift.binary().size()), true;
  };
  const auto of_sizes = [&](int id, int type) { return id == 1 && thrift.read(type, noted_text); };
  const auto count_pages = [&] {
    chunk.pages = Thrift::bounded(chunk.pages + read_data_pages(thrift));
  };
  thrift.fields([&](int id, int type) {
    switch (id) {
      case 1:
        return thrift.read(type, chunk.physical);
      case 4:
        return thrift.read(type, chunk.codec);
      case 5:
        return thrift.read(type, chunk.entries);
      case 6:
        return thrift.read(type, chunk.inflated);
      case 7:
        return thrift.read(type, chunk.stored);
      case 9:
        return type == Thrift::kI64 && (chunk.data_start = thrift.integer(), true);
      case 11:
        return type == Thrift::kI64 && (dictionary_start = thrift.integer(), true);
      case 12:
        return type == Thrift::kStruct && thrift.fields(of_bounds);
      case 13:
        return thrift.each(type, count_pages);
      case 16:
        return type == Thrift::kStruct && thrift.fields(of_sizes);
    }
    return false;
  });
  // A chunk without values may have any offsets.
  chunk.data_start = std::clamp<int64_t>(chunk.data_start, 0, int64_t(1) << 48);
  const bool has_dictionary = dictionary_start > 0 && dictionary_start < chunk.data_start;
  chunk.start = has_dictionary ? dictionary_start : chunk.data_start;
  if (chunk.physical != kByteArray) return;
  const int64_t guess =
      std::min<int64_t>(chunk.entries, INT32_MAX) * std::min<int64_t>(shorter_bound, 1 << 16);
  chunk.text_bytes = noted_text >= 0 ? noted_text : bounds ? guess : 0;
}

Chunk read_chunk(Thrift& thrift) {
  Chunk chunk;
  thrift.fields([&](int id, int type) {
    if (id == 1 && type == Thrift::kBinary)
      return chunk.is_elsewhere = thrift.binary().size(), true;
    if (id == 3 && type == Thrift::kStruct) return read_chunk_metadata(thrift, chunk), true;
    if (id == 8) chunk.is_encrypted = true;
    return (id == 4 && thrift.read(type, chunk.index_start)) ||
           (id == 5 && thrift.read(type, chunk.index_size));
  });
  return chunk;
}

int64_t held_size(const Chunk& chunk, int64_t rows) {
  const int64_t stored_dictionary = std::min(chunk.data_start - chunk.start, chunk.stored);
  const int64_t dictionary = __int128(stored_dictionary) * chunk.inflated / (chunk.stored + 1);
  const int64_t data = chunk.inflated - dictionary;
  const int64_t usual_pages = std::max(data / kPageBytes, rows / kPageRows) + 1;
  return dictionary + data / (chunk.pages ? chunk.pages : usual_pages);
}

RowGroup read_group(Thrift& thrift) {
  RowGroup group;
  thrift.fields([&](int id, int type) {
    return (id == 1 && thrift.each(type, [&] { group.chunks.push_back(read_chunk(thrift)); })) ||
           (id == 3 && thrift.read(type, group.rows));
  });
  for (const Chunk& chunk : group.chunks) {
    const bool is_narrow = chunk.physical == kInt32 || chunk.physical == kFloat;
    const int64_t width = chunk.physical == kBoolean ? 1 : is_narrow ? 4 : 8;
    const int64_t decoded = std::max(chunk.inflated, chunk.entries * width);
    group.decoded_size = Thrift::bounded(group.decoded_size + decoded);
    group.expanded_size =
        Thrift::bounded(group.expanded_size + std::max(decoded, chunk.text_bytes));
    group.held_size += held_size(chunk, group.rows);
  }
  return group;
}

void read_bounds(Thrift& thrift, ChunkBounds& bounds) {
  const auto copy = [&](std::optional<std::string>& bound) {
    const Bytes bytes = thrift.binary();
    return bound.emplace(bytes.begin, bytes.end), true;
  };
  // Fields 1 and 2 are older bounds, which took all values for signed.
  const auto statistic = [&](int id, int type) {
    if (id == 3 && type == Thrift::kI64) return bounds.nulls = thrift.integer(), true;
    return type == Thrift::kBinary && (id == 5 || id == 6) &&
           copy(id == 5 ? bounds.most : bounds.least);
  };
  thrift.fields([&](int id, int type) {
    if (id == 1 && type == Thrift::kI32) return bounds.physical_type = thrift.integer(), true;
    return id == 12 && type == Thrift::kStruct && thrift.fields(statistic);
  });
}

// Calls `visit(element, id, type)` for each field of each struct in a list.
template <class Visit>
bool each_field_of_list(Thrift& thrift, int list_type, Visit visit) {
  int64_t element = 0;
  return thrift.each(list_type, [&] {
    thrift.fields([&](int id, int type) { return visit(element, id, type); });
    ++element;
  });
}

}  // namespace

std::vector<ChunkBounds> parse_parquet_bounds(Bytes footer, const std::set<int64_t>& leaves) {
  Thrift thrift(footer);
  std::vector<ChunkBounds> found;
  std::set<int64_t> ordered;
  const auto of_group = [&](int64_t group, int id, int type) {
    const auto of_chunk = [&](int64_t leaf, int id, int type) {
      if (id != 3 || type != Thrift::kStruct || !leaves.count(leaf)) return false;
      read_bounds(thrift, found.emplace_back(ChunkBounds{group, leaf, -1, {}, {}, {}}));
      return true;
    };
    return id == 1 && each_field_of_list(thrift, type, of_chunk);
  };
  const auto of_order = [&](int64_t leaf, int id, int) {
    if (id == 1) ordered.insert(leaf);
    return false;
  };
  thrift.fields([&](int id, int type) {
    if (id == 4) return each_field_of_list(thrift, type, of_group);
    return id == 7 && each_field_of_list(thrift, type, of_order);
  });
  for (ChunkBounds& bounds : found) {
    if (!ordered.count(bounds.leaf)) bounds.least = bounds.most = std::nullopt;
  }
  return found;
}

ParquetFooter parse_parquet_footer(Bytes bytes) {
  Thrift thrift(bytes);
  ParquetFooter footer;
  thrift.fields([&](int id, int type) {
    if (id == 3) return thrift.read(type, footer.rows);
    if (id == 4) return thrift.each(type, [&] { footer.groups.push_back(read_group(thrift)); });
    if ((id != 2 && id != 5) || type != Thrift::kList) return false;
    const uint8_t* start = thrift.position();
    id == 2 ? void(footer.leaves = read_leaves(thrift)) : thrift.skip(type);
    return footer.schema_key.append(start, thrift.position()), true;
  });
  return footer;
}

}  // namespace feedline
