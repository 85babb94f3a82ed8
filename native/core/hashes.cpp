#include "core/hashes.h"

#include <utility>

namespace feedline::farm {
namespace {

struct Lane {
  uint64_t low = 0, high = 0;
};

// Takes in 32 bytes.
Lane absorb(const char* text, uint64_t low, uint64_t high) {
  const uint64_t start = low + word(text), last = word(text + 24);
  const uint64_t sum = start + word(text + 8) + word(text + 16);
  return {sum + last, rotate(high + start + last, 21) + rotate(sum, 44) + start};
}

uint64_t over_64_bytes(const char* text, size_t size) {
  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * k2 + word(text), y = kSeed * k1 + 113, z = mix(y * k2 + 113) * k2;
  Lane first, second;
  auto round = [&](const char* block, uint64_t factor, uint64_t boost) {
    x = rotate(x + y + first.low + word(block + 8), 37) * factor ^ second.high * boost;
    y = rotate(y + first.high + word(block + 48), 42) * factor + first.low * boost +
        word(block + 40);
    z = rotate(z + second.low, 33) * factor;
    first = absorb(block, first.high * factor, x + second.low);
    second = absorb(block + 32, z + second.high, y + word(block + 16));
    std::swap(x, z);
  };
  for (size_t done = 0; done + 64 < size; done += 64) round(text + done, k1, 1);

  const uint64_t factor = k1 + ((z & 0xFF) << 1);
  second.low += (size - 1) % 64;
  first.low += second.low;
  second.low += first.low;
  round(text + size - 64, factor, 9);
  return fold(fold(first.low, second.low, factor) + mix(y) * k0 + z,
              fold(first.high, second.high, factor) + x, factor);
}

}  // namespace

uint64_t over_16_bytes(const char* text, size_t size) {
  if (size > 64) return over_64_bytes(text, size);
  const uint64_t factor = k2 + size * 2;
  const char* end = text + size;
  const uint64_t head = word(text) * (size > 32 ? k2 : k1), next = word(text + 8);
  const uint64_t last = word(end - 8) * factor;
  const uint64_t ends = rotate(head + next, 43) + rotate(last, 30) + word(end - 16) * k2;
  const uint64_t hash = fold(ends, head + rotate(next + k2, 18) + last, factor);
  if (size <= 32) return hash;

  const uint64_t third = word(text + 16) * factor, fourth = word(text + 24);
  const uint64_t inner = (ends + word(end - 32)) * factor;
  return fold(rotate(third + fourth, 43) + rotate(inner, 30) + (hash + word(end - 24)) * factor,
              third + rotate(fourth + head, 18) + inner, factor);
}

}  // namespace feedline::farm
