// Counts the words that a vocabulary is fitted on, with the same result on every machine.
#pragma once

#include <array>
#include <cstdlib>

#include "core/word_index.h"

namespace feedline {

// Exact up to `capacity` distinct words. Beyond that it keeps the frequent ones, as Misra and
// Gries do. It takes about 30 bytes for a word, beside the word's own.
class WordCounter {
 public:
  explicit WordCounter(int64_t capacity) : capacity_(std::max<int64_t>(capacity, 2)) {}

  // Texts without nulls, and how often each was seen.
  void add(const Column& words, const Column& counts);
  // No count is short by more than this, and no word that was dropped is more frequent.
  int64_t error() const { return error_; }
  // Takes what the operation `tally` gives. Returns the sum of its counts, and its three numbers.
  std::array<int64_t, 4> add_tally(const Column& tally);
  // Structs of a word and its count: the most frequent first, and ties in descending order. It
  // leaves the counter empty.
  Column ranked();

 private:
  // A large block of memory that grows without being copied.
  template <class T>
  class Growing {
   public:
    Growing() = default;
    Growing(const Growing&) = delete;
    ~Growing() { std::free(data_); }
    T& operator[](size_t i) const { return data_[i]; }
    void reserve(size_t count) {
      if (count <= capacity_) return;
      void* grown = std::realloc(data_, (capacity_ = count + count / 4 + 64) * sizeof(T));
      if (!grown) throw std::bad_alloc();
      data_ = static_cast<T*>(grown);
    }
    void clear() { std::free(data_), data_ = nullptr, capacity_ = 0; }

   private:
    T* data_ = nullptr;
    size_t capacity_ = 0;
  };
  struct Entry {
    int64_t start, count;  // The next entry's start ends its word.
  };

  std::string_view word(int64_t at) const {
    return {&bytes_[entries_[at].start], size_t(entries_[at + 1].start - entries_[at].start)};
  }
  void index(int64_t room);
  void trim();

  int64_t capacity_, size_ = 0, error_ = 0;
  Growing<char> bytes_;
  Growing<Entry> entries_;
  std::vector<int64_t> paid_;  // What trimming has taken off each count, for the choice of words.
  WordSlots slots_;
};

}  // namespace feedline
