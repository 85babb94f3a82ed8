// The keys of one record in their order. Most writers repeat it, and comparing an entry with the
// one that is expected costs less than looking its key up.
#pragma once

#include <vector>

#include "records/feature_column.h"
#include "records/short_entries.h"

namespace feedline {

class ExpectedEntry {
 public:
  // `entry` starts at its tag, and has one-byte lengths and its key first.
  ExpectedEntry(const uint8_t* entry, FeatureColumn* column)
      : column(column), entry_(entry), key_end_(4 + entry[3]) {
    uint8_t mask[16] = {};
    std::memset(mask, 0xFF, std::min<size_t>(key_end_, 16));
    mask[1] = 0x80;  // Any length of one byte.
    for (int i = 0; i < 2; ++i) {
      masks_[i] = load<uint64_t>(mask + 8 * i);
      words_[i] = load<uint64_t>(entry + 8 * i);
    }
    if (column) empty_run_ = column->empty_run;
  }

  // Whether the entry from `at` to `end` starts with this key, and has room for a run.
  bool has_key(const uint8_t* at, const uint8_t* end) const {
    uint64_t differing = ((load<uint64_t>(at) ^ words_[0]) & masks_[0]) |
                         ((load<uint64_t>(at + 8) ^ words_[1]) & masks_[1]);
    return !differing && end >= run(at) &&
           (key_end_ <= 16 || !std::memcmp(at + 16, entry_ + 16, key_end_ - 16));
  }

  // Whether the rest of the entry is one Feature, so that it holds no other key.
  bool has_one_value(const uint8_t* at, const uint8_t* end) const {
    return load<uint16_t>(at + key_end_) == (tag_of(2) | (end - at - key_end_ - 2) << 8);
  }

  // Whether that Feature is one run of the column's kind, which then lies from `run` to `end`.
  bool has_one_run(const uint8_t* at, const uint8_t* end) const {
    return is_only_run({run(at), end}, empty_run_);
  }

  const uint8_t* run(const uint8_t* at) const { return at + key_end_ + kRunHead; }

  FeatureColumn* column;  // Null for a feature that is not wanted.

 private:
  uint64_t words_[2], masks_[2], empty_run_ = 0;
  const uint8_t* entry_;
  size_t key_end_;
};

}  // namespace feedline
