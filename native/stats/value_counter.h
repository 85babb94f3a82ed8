// Counts byte strings in bounded memory, with the same result on every run and machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

// Exact up to twice `capacity` distinct values. Beyond that it keeps the frequent ones as Misra
// and Gries do, and notes the others in HyperLogLog registers.
class ValueCounter {
 public:
  static constexpr int kRegisterBits = 14;

  struct Tally {
    double count;            // The weight seen since the value was last taken in: a lower bound.
    double lead;             // The true count is at most `lead + error`.
    int64_t source, record;  // Where it was then.
  };
  struct Entry {
    uint64_t hash;
    size_t start, length;
    Tally tally;
  };

  // A value of more than `max_bytes` is counted under its hash.
  ValueCounter(size_t capacity, size_t max_bytes);

  void add(std::string_view value, const Tally& tally);
  void merge(const ValueCounter& other);
  // Takes back the parts of a stored counter.
  void restore(std::string_view value, const Tally& tally);
  void restore(double error, std::vector<uint8_t> dropped);

  const std::vector<Entry>& entries() const { return entries_; }
  std::string_view value(const Entry& entry) const { return {&bytes_[entry.start], entry.length}; }
  // No count is short by more than this, and no value that was dropped is more frequent.
  double error() const { return error_; }
  // Registers of the values that were dropped, empty if there are none; and of all values.
  const std::vector<uint8_t>& dropped() const { return dropped_; }
  std::vector<uint8_t> registers() const;

 private:
  void insert(std::string_view value, uint64_t hash, const Tally& tally);
  void trim();
  void index(size_t slots);

  size_t capacity_, max_bytes_;
  double error_ = 0;
  std::vector<Entry> entries_;
  std::vector<uint32_t> slots_;  // 0 for none, else 1 + an entry's index.
  std::string bytes_;
  std::vector<uint8_t> dropped_;
};

}  // namespace feedline
