// An integer's decimal text, made eight digits at a time.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace feedline {

class Decimal {
 public:
  Decimal() = default;
  explicit Decimal(uint64_t number) {
    const uint64_t upper = number / kEight;
    const uint64_t words[] = {upper < kEight ? 0 : digits(upper / kEight),
                              upper ? digits(upper % kEight) : 0, digits(number % kEight)};
    // The last digit counts even if it is 0.
    const int zeros[] = {leading(words[0]), leading(words[1]), leading(words[2] | 1ull << 56)};
    start_ = zeros[0] + (zeros[0] == 8) * (zeros[1] + (zeros[1] == 8) * zeros[2]);
    for (int i = 0; i < 3; ++i) {
      const uint64_t characters = words[i] | 0x3030303030303030;
      std::memcpy(text_ + 8 * i, &characters, 8);
    }
  }
  explicit Decimal(int64_t number) : Decimal(number < 0 ? -uint64_t(number) : uint64_t(number)) {
    if (number < 0) text_[--start_] = '-';
  }
  explicit Decimal(int32_t number) : Decimal(int64_t{number}) {}

  std::string_view text() const { return {text_ + start_, sizeof text_ - start_}; }

 private:
  static constexpr uint64_t kEight = 100'000'000;

  // Eight digits, one a byte, by halving all lanes of a word at once.
  static uint64_t digits(uint64_t number) {
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
    return tens | (twos - 10 * tens) << 8;
  }
  static int leading(uint64_t word) { return __builtin_ctzll(word | 1ull << 63) / 8 + !word; }

  char text_[24];
  size_t start_;
};

}  // namespace feedline
