#include "parquet/parquet_footer.h"

#include <algorithm>

namespace feedline {
namespace {

enum Type {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct
};

// Thrift's compact protocol, read with every length checked.
class Thrift {
 public:
  explicit Thrift(Bytes bytes) : input_(bytes) {}

  int64_t integer() {
    uint64_t zigzag = input_.varint();
    return int64_t(zigzag >> 1) ^ -int64_t(zigzag & 1);
  }

  std::string binary() {
    const Bytes bytes = input_.delimited();
    return {bytes.begin, bytes.end};
  }

  // Calls `visit(id, type)` for each field of a struct, and skips those for which it returns false.
  template <class Visit>
  void fields(Visit visit, int depth = 0) {
    for (int16_t id = 0; uint8_t head = byte();) {
      id = head >> 4 ? int16_t(id + (head >> 4)) : int16_t(integer());
      const int type = head & 15;
      if (type != kTrue && type != kFalse && !visit(id, type)) skip(type, depth + 1);
    }
  }

  // Calls `visit(type)` for each element of a list.
  template <class Visit>
  void elements(Visit visit) {
    const uint8_t head = byte();
    for (uint64_t left = head >> 4 == 15 ? input_.varint() : head >> 4; left; --left) {
      visit(head & 15);
    }
  }

 private:
  static constexpr int kDeepest = 64;

  uint8_t byte() { return *input_.take(1).begin; }

  void skip(int type, int depth) {
    if (depth > kDeepest) throw Malformed{};
    switch (type) {
      case kTrue:
      case kFalse:
      case kByte:
        return void(byte());
      case kI16:
      case kI32:
      case kI64:
        return void(input_.varint());
      case kDouble:
        return void(input_.take(8));
      case kBinary:
        return void(input_.delimited());
      case kList:
      case kSet:
        return elements([&](int element) { skip(element, depth + 1); });
      case kMap: {
        uint64_t left = input_.varint();
        for (const uint8_t types = left ? byte() : 0; left; --left) {
          skip(types >> 4, depth + 1);
          skip(types & 15, depth + 1);
        }
        return;
      }
      case kStruct:
        return fields([](int, int) { return false; }, depth);
    }
    throw Malformed{};
  }

  Message input_;
};

// Beyond any real file, and small enough for a sum of them not to overflow.
constexpr int64_t kMostBytes = int64_t(1) << 48;

int64_t bounded(int64_t size) {
  if (size < 0 || size >= kMostBytes) throw Malformed{};
  return size;
}

// The fields are numbered as in parquet.thrift.
int64_t decoded_size_of_chunk(Thrift& thrift) {
  enum { kBoolean = 0, kInt32 = 1, kFloat = 4 };
  int64_t physical_type = -1, values = 0, inflated = 0;
  thrift.fields([&](int id, int type) {
    if (id == 1 && type == kI32) return physical_type = thrift.integer(), true;
    if (id == 5 && type == kI64) return values = bounded(thrift.integer()), true;
    if (id == 6 && type == kI64) return inflated = bounded(thrift.integer()), true;
    return false;
  });
  const bool narrow = physical_type == kInt32 || physical_type == kFloat;
  return std::max(inflated, values * (physical_type == kBoolean ? 1 : narrow ? 4 : 8));
}

int64_t decoded_size_of_group(Thrift& thrift, std::set<int64_t>& encrypted) {
  int64_t size = 0, leaf = 0;
  const auto chunk_field = [&](int id, int type) {
    if (id == 8) encrypted.insert(leaf);
    if (id != 3 || type != kStruct) return false;
    size = bounded(size + decoded_size_of_chunk(thrift));
    return true;
  };
  thrift.fields([&](int id, int type) {
    if (id != 1 || type != kList) return false;
    thrift.elements([&](int) { thrift.fields(chunk_field), ++leaf; });
    return true;
  });
  return size;
}

void read_bounds(Thrift& thrift, ChunkBounds& bounds) {
  // Fields 1 and 2 are older bounds, which took all values for signed.
  const auto statistic = [&](int id, int type) {
    if (id == 3 && type == kI64) return bounds.nulls = thrift.integer(), true;
    if (id == 5 && type == kBinary) return bounds.most = thrift.binary(), true;
    if (id == 6 && type == kBinary) return bounds.least = thrift.binary(), true;
    return false;
  };
  thrift.fields([&](int id, int type) {
    if (id == 1 && type == kI32) return bounds.physical_type = thrift.integer(), true;
    return id == 12 && type == kStruct && (thrift.fields(statistic), true);
  });
}

// Calls `visit(element, id, type)` for each field of each struct in a list.
template <class Visit>
bool each_field_of_list(Thrift& thrift, Visit visit) {
  int64_t element = 0;
  thrift.elements([&](int) {
    thrift.fields([&](int id, int type) { return visit(element, id, type); });
    ++element;
  });
  return true;
}

}  // namespace

std::vector<ChunkBounds> parse_parquet_bounds(Bytes footer, const std::set<int64_t>& leaves) {
  Thrift thrift(footer);
  std::vector<ChunkBounds> found;
  std::set<int64_t> ordered;
  const auto of_group = [&](int64_t group, int id, int type) {
    const auto of_chunk = [&](int64_t leaf, int id, int type) {
      if (id != 3 || type != kStruct || !leaves.count(leaf)) return false;
      read_bounds(thrift, found.emplace_back(ChunkBounds{group, leaf, -1, {}, {}, {}}));
      return true;
    };
    return id == 1 && type == kList && each_field_of_list(thrift, of_chunk);
  };
  const auto of_order = [&](int64_t leaf, int id, int) {
    if (id == 1) ordered.insert(leaf);
    return false;
  };
  thrift.fields([&](int id, int type) {
    if (id == 4 && type == kList) return each_field_of_list(thrift, of_group);
    return id == 7 && type == kList && each_field_of_list(thrift, of_order);
  });
  for (ChunkBounds& bounds : found) {
    if (!ordered.count(bounds.leaf)) bounds.least = bounds.most = std::nullopt;
  }
  return found;
}

ParquetFooter parse_parquet_footer(Bytes bytes) {
  Thrift thrift(bytes);
  ParquetFooter footer;
  std::set<int64_t> encrypted;
  thrift.fields([&](int id, int type) {
    if (id != 4 || type != kList) return false;
    thrift.elements(
        [&](int) { footer.decoded_sizes.push_back(decoded_size_of_group(thrift, encrypted)); });
    return true;
  });
  footer.encrypted_leaves.assign(encrypted.begin(), encrypted.end());
  return footer;
}

}  // namespace feedline
