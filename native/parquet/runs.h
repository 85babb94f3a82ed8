// Parquet's encoding of levels and dictionary indices: runs of one number, or of packed bits.
#pragma once

#include "records/wire.h"

namespace feedline {

// Its input and its outputs need `Buffer::kSlack` more bytes. It throws `Malformed` at their end.
class Runs {
 public:
  Runs() : input_({}) {}
  Runs(Bytes bytes, int bits);

  // Passes over the next numbers if they are one run of `value`.
  bool take_if_all(uint32_t value, int64_t count);
  void read(uint8_t* out, int64_t count);
  // Returns the largest.
  uint32_t read(uint32_t* out, int64_t count);

 private:
  template <class T>
  uint32_t read_all(T* out, int64_t count);
  void next_run();
  int64_t read_short_runs(uint8_t* out, int64_t most);

  Message input_;
  const uint8_t* end_ = nullptr;
  int bits_ = 0;
  int64_t left_ = 0;
  uint32_t repeated_ = 0;
  const uint8_t* packed_ = nullptr;  // Null in a run of one number.
  int64_t unpacked_ = 0;
};

// One of the numbers of up to 64 bits that lie side by side.
inline uint64_t packed_number(const uint8_t* packed, int bits, int64_t index) {
  const int64_t bit = index * bits;
  uint64_t number = load<uint64_t>(packed + bit / 8) >> bit % 8;
  if (bits > 56 && bit % 8) number |= uint64_t(packed[bit / 8 + 8]) << (64 - bit % 8);
  return bits == 64 ? number : number & ((uint64_t(1) << bits) - 1);
}

}  // namespace feedline
