// Finds a feature by its key in constant time, whatever order the keys come in.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/cpu.h"
#include "records/example.h"

namespace feedline {

class KeyTable {
 public:
  // `keys` pairs each key with the number that is found for it. Other keys give `absent`.
  KeyTable(std::vector<std::pair<std::string, int>> keys, int absent);
  KeyTable(const KeyTable&) = delete;

  int find(Bytes key) const {
    const auto found = numbers_.find(text(key));
    return found == numbers_.end() ? absent_ : found->second;
  }

  // A perfect hash of the keys that fit in `kWords` words with their size: it has no branch.
  template <size_t kWords>
  class Finder;
  // The `kWords` that suits these keys: 2, 4 or 6. In the unlikely case that none does, 0.
  size_t words() const { return words_; }

 private:
  template <size_t kWords>
  void place_keys();

  const std::vector<std::pair<std::string, int>> keys_;
  std::unordered_map<std::string_view, int> numbers_;
  const int absent_;
  size_t words_;
  std::vector<uint64_t> multipliers_;  // One for each group of keys, which leads to free slots.
  std::vector<uint64_t> slots_;        // Each has the words of a key.
  std::vector<uint32_t> slot_numbers_;
};

template <size_t kWords>
class KeyTable::Finder {
 public:
  explicit Finder(const KeyTable& table)
      : multipliers_(table.multipliers_.data()),
        slots_(table.slots_.data()),
        numbers_(table.slot_numbers_.data()),
        groups_mask_(table.multipliers_.size() - 1),
        slots_mask_(table.slot_numbers_.size() - 1),
        absent_(table.absent_) {}

  // `sized` points to a byte with the key's size, which the key follows. It must be below
  // 8 * `kWords`, and so many bytes are read.
  [[gnu::always_inline]] size_t find(const uint8_t* sized) const {
    uint64_t words[kWords], differing = 0;
    const uint64_t hash = hash_of(sized, words);
    const size_t slot = spread(hash, multipliers_[hash & groups_mask_]) & slots_mask_;
    for (size_t i = 0; i < kWords; ++i) differing |= words[i] ^ slots_[slot * kWords + i];
    uint64_t number = numbers_[slot];
    asm("" : "+r"(number));  // Loaded beforehand, so that the choice needs no branch.
    return differing ? absent_ : number;
  }

 private:
  friend KeyTable;

  static size_t spread(uint64_t hash, uint64_t multiplier) { return hash * multiplier >> 40; }

  [[gnu::always_inline]] static uint64_t hash_of(const uint8_t* sized, uint64_t* words) {
    constexpr uint64_t kOnes = ~uint64_t{0}, kSalt = 0x9E3779B97F4A7C15;
    static constexpr uint64_t kOnesThenZeros[12] = {kOnes, kOnes, kOnes, kOnes, kOnes, kOnes};
    const char* mask = reinterpret_cast<const char*>(kOnesThenZeros) + 47 - *sized;
    for (size_t i = 0; i < kWords; ++i) {
      words[i] = load<uint64_t>(sized + 8 * i) & load<uint64_t>(mask + 8 * i);
    }
    uint64_t hash = 0xFF;  // No key has that size, so the first factor is never 0.
    for (size_t i = 0; i < kWords; i += 2) {
      const auto product = __uint128_t{words[i] ^ hash} * (words[i + 1] ^ kSalt);
      hash = uint64_t(product >> 64) ^ uint64_t(product);
    }
    return hash;
  }

  const uint64_t *multipliers_, *slots_;
  const uint32_t* numbers_;
  uint64_t groups_mask_, slots_mask_, absent_;
};

}  // namespace feedline
