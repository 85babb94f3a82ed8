// Parquet's encoding of levels and dictionary indices: runs of one number, or of packed bits.
#pragma once

#include <algorithm>

#include "records/wire.h"

namespace feedline {

// One of the numbers of up to 64 bits that lie side by side.
inline uint64_t packed_number(const uint8_t* packed, int bits, int64_t index) {
  const int64_t bit = index * bits;
  uint64_t number = load<uint64_t>(packed + bit / 8) >> bit % 8;
  if (bits > 56 && bit % 8) number |= uint64_t(packed[bit / 8 + 8]) << (64 - bit % 8);
  return bits == 64 ? number : number & ((uint64_t(1) << bits) - 1);
}

// Its input and its outputs need `Buffer::kSlack` more bytes. It throws `Malformed` at their end.
class Runs {
 public:
  // A run, or a part of one.
  struct Stretch {
    int64_t count;
    uint32_t repeated;
    const uint8_t* packed;  // Null if all are `repeated`. Each eight of them take `bits` bytes.
    int64_t first;          // Among the packed ones.

    // How many come before the start of an eight.
    int64_t lead() const { return std::min(-first & 7, count); }
  };

  Runs() : input_({}) {}
  Runs(Bytes bytes, int bits);

  int bits() const { return bits_; }
  Stretch next(int64_t most) {
    if (!left_) next_run();
    const int64_t count = std::min(left_, most);
    left_ -= count, unpacked_ += count;
    return {count, repeated_, packed_, unpacked_ - count};
  }
  // Passes over the next numbers if they are one run of `value`.
  bool take_if_all(uint32_t value, int64_t count);
  // For numbers of up to 8 bits.
  void read(uint8_t* out, int64_t count);

 private:
  void next_run();
  int64_t read_short_runs(uint8_t* out, int64_t most);

  Message input_;
  const uint8_t* end_ = nullptr;
  int bits_ = 0;
  int64_t left_ = 0;
  uint32_t repeated_ = 0;
  const uint8_t* packed_ = nullptr;
  int64_t unpacked_ = 0;
};

inline void Runs::next_run() {
  const uint64_t head = input_.varint();
  if (head > UINT32_MAX || head < 2) throw Malformed{};
  left_ = head / 2;
  if (head % 2 == 0) {
    const int bytes = (bits_ + 7) / 8;
    packed_ = nullptr, repeated_ = packed_number(input_.take(bytes).begin, 8 * bytes, 0);
    if (uint64_t(repeated_) >> bits_) throw Malformed{};
    return;
  }
  // Some writers leave out the padding of the last eight.
  const int64_t bytes = std::min<int64_t>(left_ * bits_, end_ - input_.position());
  left_ = bytes == left_ * bits_ ? 8 * left_ : 8 * bytes / bits_;
  packed_ = input_.take(bytes).begin, unpacked_ = 0;
}

}  // namespace feedline
