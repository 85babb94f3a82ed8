#include "records/key_table.h"

#include <algorithm>
#include <array>
#include <random>

namespace feedline {

KeyTable::KeyTable(std::vector<std::pair<std::string, int>> keys, int absent)
    : keys_(std::move(keys)), numbers_(keys_.begin(), keys_.end()), absent_(absent) {
  size_t longest = 0;
  for (const auto& [key, number] : keys_) longest = std::max(longest, key.size());
  longest < 16 ? place_keys<2>() : longest < 32 ? place_keys<4>() : place_keys<6>();
}

template <size_t kWords>
void KeyTable::place_keys() {
  struct Key {
    std::array<uint64_t, kWords> words;
    uint64_t hash;
    int number;
  };
  words_ = kWords;
  const size_t slot_count = size_t{2} << (63 - __builtin_clzll(keys_.size() * 5 / 4 + 4));
  multipliers_.assign(slot_count / 4, 1);
  slots_.assign(slot_count * kWords, ~uint64_t{0});
  slot_numbers_.resize(slot_count);

  std::vector<std::vector<Key>> groups(multipliers_.size());
  for (const auto& [name, number] : numbers_) {
    if (name.size() >= 8 * kWords) continue;
    uint8_t sized[8 * kWords] = {uint8_t(name.size())};
    std::copy(name.begin(), name.end(), sized + 1);
    Key key;
    key.hash = Finder<kWords>::hash_of(sized, key.words.data());
    key.number = number;
    groups[key.hash % groups.size()].push_back(key);
  }
  std::sort(groups.begin(), groups.end(), [](auto& a, auto& b) { return a.size() > b.size(); });

  std::mt19937_64 random(0);
  std::vector<bool> taken(slot_count);
  auto try_to_place = [&](const std::vector<Key>& group, uint64_t multiplier) {
    auto home = [&](size_t i) {
      return Finder<kWords>::spread(group[i].hash, multiplier) % slot_count;
    };
    size_t placed = 0;
    for (; placed < group.size() && !taken[home(placed)]; ++placed) taken[home(placed)] = true;
    for (size_t i = 0; i < placed; ++i) {
      if (!(taken[home(i)] = placed == group.size())) continue;
      std::copy_n(group[i].words.begin(), kWords, &slots_[home(i) * kWords]);
      slot_numbers_[home(i)] = group[i].number;
      multipliers_[group[i].hash % groups.size()] = multiplier;
    }
    return placed == group.size();
  };
  constexpr int kMostAttempts = 10000;  // Keys whose hashes are equal would never find places.
  for (const std::vector<Key>& group : groups) {
    for (int attempts = 0; words_ && !try_to_place(group, random() | 1); ++attempts) {
      if (attempts == kMostAttempts) words_ = 0;
    }
  }
}

}  // namespace feedline
