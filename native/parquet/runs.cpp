#include "parquet/runs.h"

#include <array>

namespace feedline {
namespace {

constexpr auto kBitsAsBytes = [] {
  std::array<uint64_t, 256> all{};
  for (int bits = 0; bits < 256; ++bits) {
    for (int i = 0; i < 8; ++i) all[bits] |= uint64_t(bits >> i & 1) << 8 * i;
  }
  return all;
}();

// It unpacks whole eights, each of which takes `bits` bytes.
void unpack(const uint8_t* packed, int bits, uint8_t* out, int64_t count) {
  if (bits == 1) {
    for (int64_t i = 0; i < count; i += 8) std::memcpy(out + i, &kBitsAsBytes[*packed++], 8);
    return;
  }
  const uint64_t mask = (1u << bits) - 1;
  const uint64_t halves = (uint64_t(1) << 4 * bits) - 1;
  const uint64_t quarters = ((uint64_t(1) << 2 * bits) - 1) * 0x0000000100000001;
  const uint64_t eighths = mask * 0x0001000100010001;
  for (int64_t i = 0; i < count; i += 8, packed += bits) {
    uint64_t word = load<uint64_t>(packed);
    word = (word & halves) | (word >> 4 * bits & halves) << 32;
    word = (word & quarters) | (word >> 2 * bits & quarters) << 16;
    word = (word & eighths) | (word >> bits & eighths) << 8;
    std::memcpy(out + i, &word, 8);
  }
}

}  // namespace

Runs::Runs(Bytes bytes, int bits) : input_(bytes), end_(bytes.end), bits_(bits) {
  if (bits > 32) throw Malformed{};
}

bool Runs::take_if_all(uint32_t value, int64_t count) {
  if (!left_ && count) next_run();
  if (packed_ || left_ < count || repeated_ != value) return !count;
  return left_ -= count, true;
}

// Scattered nulls give short runs, whose lengths no branch could foresee.
int64_t Runs::read_short_runs(uint8_t* out, int64_t most) {
  constexpr int64_t kBytes = 16;
  const uint8_t* in = input_.position();
  int64_t done = 0;
  while (done + 8 * kBytes <= most && end_ - in > kBytes && *in < 128) {
    const int64_t length = *in / 2;
    if (*in % 2) {
      if (!length || length > kBytes) break;
      for (int i = 0; i < kBytes; ++i) std::memcpy(out + done + 8 * i, &kBitsAsBytes[in[1 + i]], 8);
      in += 1 + length, done += 8 * length;
    } else {
      if (!length || in[1] > 1) break;
      std::memset(out + done, in[1], 64);
      in += 2, done += length;
    }
  }
  input_.take(in - input_.position());
  return done;
}

void Runs::read(uint8_t* out, int64_t count) {
  for (uint8_t* const end = out + count; out < end;) {
    if (!left_ && bits_ == 1 && (out += read_short_runs(out, end - out)) == end) return;
    const Stretch some = next(end - out);
    if (some.packed) {
      const int64_t lead = some.lead();
      for (int64_t i = 0; i < lead; ++i) out[i] = packed_number(some.packed, bits_, some.first + i);
      unpack(some.packed + (some.first + lead) / 8 * bits_, bits_, out + lead, some.count - lead);
    } else if (some.count <= 32) {
      std::memset(out, some.repeated, 32);
    } else {
      std::memset(out, some.repeated, some.count);
    }
    out += some.count;
  }
}

}  // namespace feedline
