// Reading entries and numbers in the short forms that protobuf writes, with few branches.
#pragma once

#include "feature_column.h"
#include "varints.h"

namespace feedline {

// What a map's entry holds if it is as protobuf writes short ones: a key and then a value.
struct ShortEntry {
  explicit ShortEntry(const uint8_t* at) : key{at + 4, at + 4 + at[3]}, end(at + 2 + at[1]) {}

  int64_t value_size() const { return end - key.end - 2; }
  // Whether it starts with its key, and both have lengths of one byte.
  bool has_short_head() const { return (load<uint32_t>(key.begin - 4) & 0x80FF80FF) == 0x000A000A; }
  // Whether it is such an entry.
  bool fits(const uint8_t* map_end) const {
    return has_short_head() && value_size() >= 0 && end <= map_end &&
           load<uint16_t>(key.end) == (tag_of(2) | value_size() << 8);
  }

  Bytes key;
  const uint8_t* end;
};

// Whether a Feature of under 128 bytes is what protobuf writes: one list that holds one run.
inline bool is_one_run(const uint8_t* feature, int64_t size, Kind kind) {
  uint32_t head = tag_of(uint32_t(kind)) | tag_of(1) << 16;
  return size >= 4 && load<uint32_t>(feature) == head + (size - 2) * 0x100 + (size - 4) * 0x1000000;
}

// Reads a run that is one float or one varint of up to 8 bytes. It doesn't branch on the kind,
// which can't be predicted where keys come in a new order in each record.
template <bool kPext>
inline bool read_one_number(const FeatureColumn& column, Bytes run, uint64_t& value) {
  uint64_t word = load<uint64_t>(run.begin);
  uint64_t ends = (~word & column.varint_bits) | column.float_end;
  if (!ends || size_t(__builtin_ctzll(ends)) + 1 != 8 * run.size()) return false;
  word &= through_lowest(ends);
  uint64_t if_varint = int64_t(column.varint_bits) >> 63;
  value = (squeeze<kPext>(word) & if_varint) | (word & ~if_varint);
  return true;
}

template <bool kPext>
inline bool read_short_varint(Bytes run, uint64_t& value) {
  uint64_t word = load<uint64_t>(run.begin), ends = ~word & kHighBits;
  value = squeeze<kPext>(word & through_lowest(ends));
  return ends && size_t(__builtin_ctzll(ends)) + 1 == 8 * run.size();
}

}  // namespace feedline
