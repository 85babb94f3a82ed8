// Operations that turn numbers into float32 values, or into the ids of their buckets.
#include <cmath>
#include <limits>

#include "program/operation.h"

namespace feedline {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kRun = 256;

// ln(1 + x), given both. It has no branch, so that it vectorises, and gives the same bits on every
// processor, as the C library's does not. The error is far below float32's rounding.
[[gnu::always_inline]] inline double logarithm(double sum, double x) {
  constexpr uint64_t kRootOfHalf = 0x3FE6A09E667F3BCD, kOne = 0x3FF0000000000000;
  constexpr uint64_t kTwoTo52 = 0x4330000000000000;
  // sum = 2^exponent * mantissa, with the mantissa between the roots of 1/2 and of 2.
  const uint64_t shifted = __builtin_bit_cast(uint64_t, sum) + (kOne - kRootOfHalf);
  const uint64_t exponent_bits = shifted >> 52 | kTwoTo52;
  const uint64_t mantissa_bits = (shifted << 12 >> 12) + kRootOfHalf;
  const double exponent = __builtin_bit_cast(double, exponent_bits) - (0x1p52 + 1023);
  const double excess = exponent == 0 ? x : __builtin_bit_cast(double, mantissa_bits) - 1;
  // ln(1 + e) = 2 atanh(e / (2 + e)).
  const double s = excess / (2 + excess), z = s * s, zz = z * z;
  const double series = (2 + z * (2. / 3)) + zz * (2. / 5 + z * (2. / 7)) +
                        zz * zz * ((2. / 9 + z * (2. / 11)) + zz * (2. / 13 + z * (2. / 15)));
  const double finite = exponent * 0.6931471805599453 + s * series;
  const double positive = sum < kInfinity ? finite : sum, other = sum == 0 ? -kInfinity : kNan;
  return sum > 0 ? positive : other;
}

// From the settings: what stands for null and NaN or None, and the least and the greatest number.
struct Clipping {
  explicit Clipping(const Call& call)
      : fills(call.optional<double>(0)),
        fill(fills ? call.setting<double>(0) : kNan),
        low(call.setting<double>(1)),
        high(call.setting<double>(2)) {}

  [[gnu::always_inline]] double operator()(double x) const {
    x = x != x ? fill : x;
    x = x < low ? low : x;
    return x > high ? high : x;
  }

  bool fills;
  double fill, low, high;
};

// Up to `kRun` numbers as float64, with NaN for the nulls.
void widen(const Column& column, int64_t first, int64_t count, double* out) {
  with_any_number(column.storage, [&](auto zero) {
    std::copy_n(column.values<decltype(zero)>() + first, count, out);
  });
  const uint8_t* valid = column.valid.get();
  for (int64_t i = 0; valid && i < count; ++i) out[i] = valid[first + i] ? out[i] : kNan;
}

Column clip(const Call& call) {
  const Clipping clipping(call);
  auto numbers = allocate<double>(call.size);
  widen(call[0], 0, call.size, numbers.get());
  std::transform(numbers.get(), numbers.get() + call.size, numbers.get(), clipping);
  return numbers_column(call.size, numbers, clipping.fills ? nullptr : call[0].valid);
}

struct Normalizer {
  enum Rule {
    kNone,
    kLog1p,
    kLog10,  // log10(x) where x > a, else b.
    kScale,  // (x - a) / b.
  };
  Clipping clipping;
  Rule rule;
  double a, b;
};

// Returns whether a finite result is too large for float32.
[[gnu::always_inline]] inline bool normalize_run(const Normalizer normalizer, const double* numbers,
                                                 float* results, int64_t count) {
  const double a = normalizer.a, b = normalizer.b;
  uint64_t overflows = 0;
  auto each = [&](auto rule) __attribute__((always_inline)) {
    for (int64_t i = 0; i < count; ++i) {
      const double x = rule(normalizer.clipping(numbers[i]));
      results[i] = static_cast<float>(x);
      const double size = std::abs(x) < kInfinity ? std::abs(x) : 0;
      const double too_large = size >= 0x1.ffffffp127 ? size : 0;
      overflows |= __builtin_bit_cast(uint64_t, too_large);
    }
  };
  switch (normalizer.rule) {
    case Normalizer::kLog1p:
      each([](double x) { return logarithm(1 + x, x); });
      break;
    case Normalizer::kLog10:
      each([=](double x) { return x > a ? logarithm(x, x - 1) * 0.4342944819032518 : b; });
      break;
    case Normalizer::kScale:
      each([=](double x) { return (x - a) / b; });
      break;
    default:
      each([](double x) { return x; });
  }
  return overflows;
}

#if defined(__x86_64__)
[[gnu::target("avx2")]]
#endif
bool normalize_wide(const Normalizer& normalizer, const double* numbers, float* results,
                    int64_t count) {
  return normalize_run(normalizer, numbers, results, count);
}

bool normalize_narrow(const Normalizer& normalizer, const double* numbers, float* results,
                      int64_t count) {
  return normalize_run(normalizer, numbers, results, count);
}

// (numbers; as for `clip`, rule, a, b): float32, computed in float64.
Column normalize(const Call& call) {
  const Normalizer normalizer{Clipping(call), Normalizer::Rule(call.integer(3) & 3),
                              call.setting<double>(4), call.setting<double>(5)};
  const auto run = has_avx2() ? normalize_wide : normalize_narrow;
  auto results = allocate<float>(call.size);
  for (int64_t first = 0; first < call.size; first += kRun) {
    const int64_t count = std::min(kRun, call.size - first);
    double numbers[kRun];
    widen(call[0], first, count, numbers);
    float* out = results.get() + first;
    if (!run(normalizer, numbers, out, count)) continue;
    auto overflows = [&](int64_t i) { return run(normalizer, numbers + i, out + i, 1); };
    throw BadRow{first + first_bad(count, {}, overflows),
                 "the result is too large for float32. Give the feature a normalizer or clip="};
  }
  return numbers_column(call.size, results, normalizer.clipping.fills ? nullptr : call[0].valid);
}

// (float32; ascending float32): how many of those are not above each value. NaN passes them all,
// as in TensorFlow.
Column bucketize(const Call& call) {
  const Column& given = call.setting<Column>(0).expect(Storage::kFloat32);
  const float* boundaries = given.values<float>();
  auto ids = allocate<int64_t>(call.size);
  for (int64_t first = 0; first < call.size; first += kRun) {
    // A run of values takes each step together, so that none waits for its last one.
    const int64_t size = std::min(kRun, call.size - first);
    const float* run = call[0].expect(Storage::kFloat32).values<float>() + first;
    uint32_t passed[kRun] = {};
    if (given.size <= 32) {
      for (int64_t at = 0; at < given.size; ++at) {
        for (int64_t i = 0; i < size; ++i) passed[i] += !(run[i] < boundaries[at]);
      }
    } else {
      for (uint32_t open = given.size; open; open /= 2) {
        for (int64_t i = 0; i < size; ++i) {
          passed[i] += !(run[i] < boundaries[passed[i] + open / 2]) * (open - open / 2);
        }
      }
    }
    std::copy_n(passed, size, ids.get() + first);
  }
  return numbers_column(call.size, ids, call[0].valid);
}

const Operations operations{{"clip", clip}, {"normalize", normalize}, {"bucketize", bucketize}};

}  // namespace
}  // namespace feedline
