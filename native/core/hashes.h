// The string hashes that trained embedding tables depend on. Their values must never change.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/cpu.h"

namespace feedline {
namespace farm {

constexpr uint64_t k0 = 0xC3A5C85C97CB3127, k1 = 0xB492B66FBE98F273, k2 = 0x9AE16A3B2F90404F;

inline uint64_t word(const char* at) { return load<uint64_t>(at); }
inline uint64_t rotate(uint64_t value, int bits) { return value >> bits | value << (64 - bits); }
inline uint64_t mix(uint64_t value) { return value ^ value >> 47; }
inline uint64_t fold(uint64_t first, uint64_t second, uint64_t factor) {
  return mix((second ^ mix((first ^ second) * factor)) * factor) * factor;
}

uint64_t over_16_bytes(const char* text, size_t size);

}  // namespace farm

// FarmHash's Fingerprint64, as TensorFlow and Keras use it.
[[gnu::always_inline]] inline uint64_t fingerprint64(std::string_view bytes) {
  using namespace farm;
  const char* text = bytes.data();
  const size_t size = bytes.size();
  const uint64_t factor = k2 + size * 2;
  if (size > 16) return over_16_bytes(text, size);
  if (size >= 8) {
    const uint64_t head = word(text) + k2, tail = word(text + size - 8);
    return fold(rotate(tail, 37) * factor + head, (rotate(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) {
    const uint64_t head = load<uint32_t>(text);
    return fold(size + (head << 3), load<uint32_t>(text + size - 4), factor);
  }
  if (size == 0) return k2;
  auto byte = [&](size_t index) { return uint64_t{static_cast<uint8_t>(text[index])}; };
  return mix((byte(0) + (byte(size / 2) << 8)) * k2 ^ (size + (byte(size - 1) << 2)) * k0) * k2;
}

// MurmurHash64A with the seed of the GNU C++ library, which is TorchEasyRec's default.
inline uint64_t murmur64(std::string_view bytes) {
  using farm::mix;
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  uint64_t hash = 0xC70F6907 ^ bytes.size() * kFactor;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    hash = (hash ^ mix(load<uint64_t>(bytes.data()) * kFactor) * kFactor) * kFactor;
  }
  if (!bytes.empty()) {
    uint64_t rest = 0;
    for (size_t i = bytes.size(); i--;) rest = rest << 8 | static_cast<uint8_t>(bytes[i]);
    hash = (hash ^ rest) * kFactor;
  }
  return mix(mix(hash) * kFactor);
}

// Remainders by one divisor, without a division for each (Barrett's reduction).
class Modulus {
 public:
  explicit Modulus(uint64_t divisor) : divisor_(divisor), inverse_(~uint64_t{0} / divisor) {}

  uint64_t of(uint64_t value) const {
    const uint64_t quotient = static_cast<__uint128_t>(value) * inverse_ >> 64;
    const uint64_t rest = value - quotient * divisor_;
    return rest >= divisor_ ? rest - divisor_ : rest;
  }

 private:
  uint64_t divisor_, inverse_;
};

}  // namespace feedline
