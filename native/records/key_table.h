// Finds a feature by its key in constant time, whatever order the keys come in.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/cpu.h"
#include "records/example.h"

namespace feedline {

class KeyTable {
  using Prefix = std::array<uint64_t, 2>;

 public:
  static constexpr int kAbsent = -1;

  // `keys` pairs each key with the number that `find` gives for it.
  explicit KeyTable(const std::vector<std::pair<std::string, int>>& keys);

  // What a search needs, small enough for a loop to keep in registers.
  class Finder;
  Finder finder() const;

 private:
  struct Slot {
    Prefix prefix;
    uint64_t size;
    int number = kAbsent;
    int key;
  };

  // Places the keys with the current multiplier and counts the collisions.
  size_t fill(const std::vector<std::pair<std::string, int>>& keys);

  std::vector<Slot> slots_;
  std::vector<uint8_t> is_home_;
  std::vector<std::string> keys_;
  uint64_t multiplier_;
  int shift_;
};

// A key needs 16 readable bytes from its start.
class KeyTable::Finder {
 public:
  explicit Finder(const KeyTable& table)
      : table_(table),
        slots_(table.slots_.data()),
        multiplier_(table.multiplier_),
        shift_(table.shift_) {}

  [[gnu::always_inline]] int find(Bytes key) const {
    if (__builtin_expect(key.size() > 16, false)) return find_any(table_, key);
    const Prefix prefix = prefix_of(key);
    const Slot& held = slots_[home(prefix, key)];
    if (__builtin_expect(starts_alike(held, prefix, key), true)) return held.number;
    return held.number == kAbsent ? kAbsent : find_any(table_, key);
  }

  // A cheaper test than `find`, which a few absent keys pass too.
  bool may_hold(Bytes key) const { return table_.is_home_[home(prefix_of(key), key)]; }

 private:
  friend KeyTable;

  __attribute__((noinline, pure)) static int find_any(const KeyTable& table, Bytes key) {
    const Prefix prefix = prefix_of(key);
    for (const Slot* held = &table.slots_[Finder(table).home(prefix, key)];; ++held) {
      if (held->number == kAbsent) return kAbsent;
      if (starts_alike(*held, prefix, key) && table.keys_[held->key] == text(key))
        return held->number;
    }
  }

  static bool starts_alike(const Slot& held, Prefix prefix, Bytes key) {
    return !((held.prefix[0] ^ prefix[0]) | (held.prefix[1] ^ prefix[1]) |
             (held.size ^ key.size()));
  }

  static Prefix prefix_of(Bytes key) {
    static constexpr uint64_t kOnesThenZeros[4] = {~uint64_t{0}, ~uint64_t{0}, 0, 0};
    const char* mask =
        reinterpret_cast<const char*>(kOnesThenZeros) + 16 - std::min<size_t>(key.size(), 16);
    return {load<uint64_t>(key.begin) & load<uint64_t>(mask),
            load<uint64_t>(key.begin + 8) & load<uint64_t>(mask + 8)};
  }

  size_t home(Prefix prefix, Bytes key) const {
    uint64_t hash = prefix[0] + prefix[1] * 0x9E3779B97F4A7C15;
    for (size_t i = 16; i < key.size(); i += 8) {
      hash = (hash ^ hash >> 29) * multiplier_ +
             load<uint64_t>(key.begin + std::min(i, key.size() - 8));
    }
    return hash * multiplier_ >> shift_;
  }

  const KeyTable& table_;
  const Slot* slots_;
  uint64_t multiplier_;
  int shift_;
};

inline KeyTable::Finder KeyTable::finder() const { return Finder(*this); }

}  // namespace feedline
