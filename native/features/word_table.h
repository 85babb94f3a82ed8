// The ids of a vocabulary's words.
#pragma once

#include <string>
#include <vector>

#include "core/hashes.h"

namespace feedline {

class WordTable {
 public:
  static constexpr int64_t kAbsent = -1;

  // Word `i` lies between `offsets[i]` and `offsets[i + 1]`. Of equal words the first counts.
  WordTable(const char* bytes, const int64_t* offsets, const int64_t* ids, size_t count)
      : bytes_(bytes, offsets[count]) {
    size_t size = 2;
    while (size < count + count / 2 + 1) size *= 2;
    slots_.resize(size);
    for (size_t i = 0; i < count; ++i) {
      const std::string_view word(bytes + offsets[i], offsets[i + 1] - offsets[i]);
      const uint64_t hash = fingerprint64(word);
      Slot& slot = slots_[place(word, hash)];
      if (slot.id == kAbsent) slot = {hash, ids[i], size_t(offsets[i]), word.size()};
    }
  }

  int64_t find(std::string_view word, uint64_t hash) const { return slots_[place(word, hash)].id; }
  // Starts to fetch what `find` will need.
  [[gnu::always_inline]] void expect(std::string_view word) const {
    __builtin_prefetch(&slots_[fingerprint64(word) & (slots_.size() - 1)]);
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    int64_t id = kAbsent;
    size_t start = 0, size = 0;
  };

  size_t place(std::string_view word, uint64_t hash) const {
    for (size_t at = hash;; ++at) {
      at &= slots_.size() - 1;
      const Slot& slot = slots_[at];
      if (slot.id == kAbsent) return at;
      if (slot.hash == hash && std::string_view(&bytes_[slot.start], slot.size) == word) return at;
    }
  }

  std::string bytes_;
  std::vector<Slot> slots_;
};

}  // namespace feedline
