// Reading entries in the short forms that protobuf writes, with few branches.
#pragma once

#include "core/cpu.h"
#include "records/example.h"

namespace feedline {

// What a map's entry holds if it is as protobuf writes short ones: a key and then a value.
struct ShortEntry {
  explicit ShortEntry(const uint8_t* at) : key{at + 4, at + 4 + at[3]}, end(at + 2 + at[1]) {}

  int64_t value_size() const { return end - key.end - 2; }
  // Whether it starts with its key, and both have lengths of one byte.
  bool has_short_head() const { return (load<uint32_t>(key.begin - 4) & 0x80FF80FF) == 0x000A000A; }
  // Whether the rest of it is one Feature, so that it holds no other key.
  bool has_one_value() const {
    return value_size() >= 0 && load<uint16_t>(key.end) == (tag_of(2) | value_size() << 8);
  }
  // Whether it is such an entry.
  bool fits(const uint8_t* map_end) const {
    return has_short_head() && end <= map_end && has_one_value();
  }

  Bytes key;
  const uint8_t* end;
};

// Three tags, each followed by a length, lie between a key and the run of its values.
constexpr size_t kRunHead = 6;

// Those bytes for a run of size 0.
constexpr uint64_t empty_run_of(Kind kind) {
  return 0x000A02000412 | uint64_t{tag_of(uint32_t(kind))} << 16;
}

// Whether the bytes before a short run say that it is all of its entry's value.
inline bool is_only_run(Bytes run, uint64_t empty_run) {
  const uint64_t lengths = run.size() * 0x010001000100;
  return (load<uint64_t>(run.begin - kRunHead) ^ (empty_run + lengths)) << 16 == 0;
}

// Whether a Feature of under 128 bytes is what protobuf writes: one list that holds one run.
inline bool is_one_run(const uint8_t* feature, int64_t size, Kind kind) {
  uint32_t head = tag_of(uint32_t(kind)) | tag_of(1) << 16;
  return size >= 4 && load<uint32_t>(feature) == head + (size - 2) * 0x100 + (size - 4) * 0x1000000;
}

}  // namespace feedline
