#include "records/key_table.h"

#include <random>

namespace feedline {

KeyTable::KeyTable(const std::vector<std::pair<std::string, int>>& keys) {
  // A sparse table with few collisions keeps the branches in `find` predictable.
  shift_ = __builtin_clzll(16 * keys.size() + 1);
  for (const auto& [key, number] : keys) keys_.push_back(key);

  std::mt19937_64 random(0);
  uint64_t best = 1;
  for (size_t attempt = 0, fewest = SIZE_MAX; attempt < 32 && fewest; ++attempt) {
    multiplier_ = random() | 1;
    if (size_t collisions = fill(keys); collisions < fewest) {
      fewest = collisions;
      best = multiplier_;
    }
  }
  multiplier_ = best;
  fill(keys);
}

size_t KeyTable::fill(const std::vector<std::pair<std::string, int>>& keys) {
  // Spare slots at the end save wrapping around.
  slots_.assign((size_t{1} << (64 - shift_)) + keys.size(), Slot{});
  is_home_.assign(slots_.size(), false);
  size_t collisions = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    std::string padded = keys[i].first + std::string(16, '\0');
    const auto* begin = reinterpret_cast<const uint8_t*>(padded.data());
    Bytes key{begin, begin + keys[i].first.size()};
    size_t slot = finder().home(Finder::prefix_of(key), key);
    is_home_[slot] = true;
    for (; slots_[slot].number != kAbsent; ++slot) ++collisions;
    slots_[slot] = {Finder::prefix_of(key), key.size(), keys[i].second, int(i)};
  }
  return collisions;
}

}  // namespace feedline
