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
  // The `kWords` that suits these keys: 2, 4 or 6.
  size_t words() const { return words_; }

 private:
  template <size_t kWords>
  void place_keys();

  const std::vector<std::pair<std::string, int>> keys_;
  std::unordered_map<std::string_view, int> numbers_;
  const int absent_;
  size_t words_, size_limit_;
  std::vector<uint64_t> multipliers_;  // One for each group of keys, which leads to free slots.
  std::vector<uint64_t> slots_;        // Each has the words of a key, and its number.
  int shift_;
};

template <size_t kWords>
class KeyTable::Finder {
 public:
  explicit Finder(const KeyTable& table)
      : size_limit(table.size_limit_),
        multipliers_(table.multipliers_.data()),
        slots_(table.slots_.data()),
        groups_mask_(table.multipliers_.size() - 1),
        absent_(table.absent_),
        shift_(table.shift_) {}

  // `sized` points to a byte with the key's size, which the key follows. It reads all `kWords`.
  [[gnu::always_inline]] size_t find(const uint8_t* sized) const {
    uint64_t words[kWords], differing = 0;
    const uint64_t hash = hash_of(sized, words);
    const uint64_t* slot = slots_ + (hash * multipliers_[hash & groups_mask_] >> shift_) * kSlot;
    for (size_t i = 0; i < kWords; ++i) differing |= words[i] ^ slot[i];
    uint64_t number = slot[kWords];
    asm("" : "+r"(number));  // Loaded beforehand, so that the choice needs no branch.
    return differing ? absent_ : number;
  }

  // Only shorter keys may be asked for.
  const size_t size_limit;

 private:
  friend KeyTable;
  static constexpr size_t kSlot = kWords + 1;

  [[gnu::always_inline]] static uint64_t hash_of(const uint8_t* sized, uint64_t* words) {
    constexpr uint64_t kOnes = ~uint64_t{0}, kSalt = 0x9E3779B97F4A7C15;
    static constexpr uint64_t kOnesThenZeros[12] = {kOnes, kOnes, kOnes, kOnes, kOnes, kOnes};
    const char* mask = reinterpret_cast<const char*>(kOnesThenZeros) + 47 - *sized;
    for (size_t i = 0; i < kWords; ++i) {
      words[i] = load<uint64_t>(sized + 8 * i) & load<uint64_t>(mask + 8 * i);
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < kWords; i += 2) {
      const auto product = __uint128_t{words[i] ^ hash ^ kSalt} * (words[i + 1] ^ kSalt);
      hash = uint64_t(product >> 64) ^ uint64_t(product);
    }
    return hash;
  }

  const uint64_t *multipliers_, *slots_;
  uint64_t groups_mask_, absent_;
  int shift_;
};

}  // namespace feedline
