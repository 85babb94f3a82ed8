#include "stats/value_counter.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

namespace feedline {
namespace {

constexpr size_t kRegisters = size_t{1} << ValueCounter::kRegisterBits;

uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// Stored statistics hold registers made with this hash, so it can't change.
uint64_t hash_of(std::string_view value) {
  uint64_t hash = (value.size() + 1) * 0x9E3779B97F4A7C15, word;
  size_t i = 0;
  for (; i + 8 <= value.size(); i += 8) {
    std::memcpy(&word, value.data() + i, 8);
    hash = scramble(hash ^ word);
  }
  for (word = 0; i < value.size(); ++i) word = word << 8 | static_cast<uint8_t>(value[i]);
  return scramble(hash ^ word);
}

void note(std::vector<uint8_t>& registers, uint64_t hash) {
  constexpr int bits = ValueCounter::kRegisterBits;
  uint8_t& held = registers[hash >> (64 - bits)];
  held = std::max<uint8_t>(held, __builtin_clzll(hash << bits | uint64_t{1} << (bits - 1)) + 1);
}

}  // namespace

ValueCounter::ValueCounter(size_t capacity, size_t max_bytes)
    : capacity_(capacity), max_bytes_(max_bytes), slots_(16) {}

void ValueCounter::add(std::string_view value, const Tally& tally) {
  if (value.size() > max_bytes_) {
    const std::string stand_in = "\xff__LARGE_BYTES__" + std::to_string(hash_of(value));
    insert(stand_in, hash_of(stand_in), tally);
  } else {
    insert(value, hash_of(value), tally);
  }
  if (entries_.size() > 2 * capacity_) trim();
}

void ValueCounter::merge(const ValueCounter& other) {
  for (const Entry& entry : other.entries_) insert(other.value(entry), entry.hash, entry.tally);
  error_ += other.error_;
  if (!other.dropped_.empty()) {
    dropped_.resize(kRegisters);
    std::transform(dropped_.begin(), dropped_.end(), other.dropped_.begin(), dropped_.begin(),
                   [](uint8_t a, uint8_t b) { return std::max(a, b); });
  }
  if (entries_.size() > 2 * capacity_) trim();
}

void ValueCounter::restore(std::string_view value, const Tally& tally) {
  insert(value, hash_of(value), tally);
}

void ValueCounter::restore(double error, std::vector<uint8_t> dropped) {
  error_ = error;
  dropped_ = std::move(dropped);
  if (!dropped_.empty()) dropped_.resize(kRegisters);
}

std::vector<uint8_t> ValueCounter::registers() const {
  std::vector<uint8_t> all = dropped_;
  all.resize(kRegisters);
  for (const Entry& entry : entries_) note(all, entry.hash);
  return all;
}

void ValueCounter::insert(std::string_view text, uint64_t hash, const Tally& tally) {
  const size_t mask = slots_.size() - 1;
  size_t slot = hash & mask;
  for (; slots_[slot]; slot = (slot + 1) & mask) {
    Entry& entry = entries_[slots_[slot] - 1];
    if (entry.hash == hash && value(entry) == text) {
      entry.tally.count += tally.count;
      entry.tally.lead += tally.lead;
      return;
    }
  }
  entries_.push_back({hash, bytes_.size(), text.size(), tally});
  bytes_.append(text);
  slots_[slot] = entries_.size();
  if (3 * entries_.size() > slots_.size()) index(4 * slots_.size());
}

// Keeps the `capacity` entries with the largest lead, and takes the next one's lead off them all.
void ValueCounter::trim() {
  auto rank = [](const Entry& entry) { return std::pair(entry.tally.lead, entry.hash); };
  std::vector<std::pair<double, uint64_t>> ranks(entries_.size());
  std::transform(entries_.begin(), entries_.end(), ranks.begin(), rank);
  std::nth_element(ranks.begin(), ranks.begin() + capacity_, ranks.end(), std::greater<>());
  const auto cut = ranks[capacity_];
  dropped_.resize(kRegisters);
  size_t kept = 0, end = 0;
  for (Entry entry : entries_) {
    if (rank(entry) <= cut) {
      note(dropped_, entry.hash);
      continue;
    }
    std::memmove(&bytes_[end], &bytes_[entry.start], entry.length);
    entry.start = std::exchange(end, end + entry.length);
    entry.tally.lead -= cut.first;
    entries_[kept++] = entry;
  }
  error_ += cut.first;
  entries_.resize(kept);
  bytes_.resize(end);
  index(slots_.size());
}

void ValueCounter::index(size_t slots) {
  slots_.assign(slots, 0);
  for (size_t i = 0; i < entries_.size(); ++i) {
    size_t slot = entries_[i].hash & (slots - 1);
    while (slots_[slot]) slot = (slot + 1) & (slots - 1);
    slots_[slot] = i + 1;
  }
}

}  // namespace feedline
