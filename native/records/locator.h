// Finds where the wanted features lie in a plain record: one as protobuf writes it, in which each
// entry is a key and then one value.
#pragma once

#include <vector>

#include "records/key_table.h"

namespace feedline {

// The field of an entry that holds its value, from its tag on. Its length is known to be sound.
using Cell = const uint8_t*;

struct WantedKeys {
  KeyTable features, lists;
  size_t count;  // Also the number that unwanted keys have.
  bool all_features, all_lists, reads_lists;
};

class Locator {
 public:
  explicit Locator(const WantedKeys& keys) : keys_(keys) {}

  // Writes to `row`, which has a cell for each wanted key and a spare. Returns how many entries
  // must find a cell of their own, which they don't if a key comes twice or would be lost.
  // Throws `Malformed` for a record that is not plain.
  size_t locate(Bytes record, Cell* row);

 private:
  // An entry of the first record. Most writers repeat its order of keys, and comparing an entry
  // with the one that is expected costs less than looking its key up.
  struct Expected {
    uint64_t words[2], masks[2];
    const uint8_t* entry;
    uint32_t value_start, number, entries_so_far;
  };

  void learn_order(Bytes map);
  size_t locate_in_order(Bytes& map, Cell* row) const;
  size_t locate_in_any_order(const KeyTable& keys, bool all, Bytes map, Cell* row) const;
  template <size_t kWords>
  size_t look_up_each(const KeyTable& keys, bool all, Bytes map, Cell* row) const;

  const WantedKeys& keys_;
  std::vector<Expected> order_;
  Buffer first_map_;  // Holds the keys of `order_`.
  bool has_order_ = false;
};

}  // namespace feedline
