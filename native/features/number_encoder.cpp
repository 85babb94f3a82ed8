#include "features/number_encoder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/cpu.h"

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

// Returns whether a finite result is too large for float32.
[[gnu::always_inline]] inline bool normalize_all(const NumberEncoder& encoder,
                                                 const double* numbers, float* results,
                                                 int64_t count) {
  const double fill = encoder.fill.value_or(kNan), low = encoder.low, high = encoder.high;
  const double a = encoder.a, b = encoder.b;
  uint64_t overflows = 0;
  auto each = [&](auto rule) __attribute__((always_inline)) {
    for (int64_t i = 0; i < count; ++i) {
      double x = numbers[i];
      x = x != x ? fill : x;
      x = x < low ? low : x;
      x = rule(x > high ? high : x);
      results[i] = static_cast<float>(x);
      const double size = std::abs(x) < kInfinity ? std::abs(x) : 0;
      const double too_large = size >= 0x1.ffffffp127 ? size : 0;
      overflows |= __builtin_bit_cast(uint64_t, too_large);
    }
  };
  switch (encoder.rule) {
    case NumberRule::kNone:
      each([](double x) { return x; });
      break;
    case NumberRule::kLog1p:
      each([](double x) { return logarithm(1 + x, x); });
      break;
    case NumberRule::kLog10:
      each([=](double x) { return x > a ? logarithm(x, x - 1) * 0.4342944819032518 : b; });
      break;
    case NumberRule::kScale:
      each([=](double x) { return (x - a) / b; });
  }
  return overflows;
}

#if defined(__x86_64__)
[[gnu::target("avx2")]]
#endif
bool normalize_wide(const NumberEncoder& encoder, const double* numbers, float* results,
                    int64_t count) {
  return normalize_all(encoder, numbers, results, count);
}

bool normalize(const NumberEncoder& encoder, const double* numbers, float* results, int64_t count) {
  if (has_avx2()) return normalize_wide(encoder, numbers, results, count);
  return normalize_all(encoder, numbers, results, count);
}

// The output's values before they are normalized, with NaN for the missing ones.
struct Gathered {
  Buffer numbers;
  Buffer holes;  // The positions of the missing ones.
};

template <class Number>
Gathered gather(const Rows& rows, const Number* values, bool may_miss, Encoded& out) {
  Gathered found;
  const Elements elements = rows.values();
  const int64_t width = out.shape ? std::max<int64_t>(*out.shape, 1) : 1;
  if (width == 1 && !elements.has_nulls() && rows.one_each()) {
    found.numbers.resize(rows.size() * sizeof(double));
    std::copy_n(values, rows.size(), found.numbers.data<double>());
    if (!out.shape) rows.write_splits(out.offsets.data<int64_t>());
    return found;
  }
  const int64_t most = rows.size() * width + (out.shape ? 0 : elements.length);
  double* numbers = found.numbers.room<double>(most * sizeof(double));
  int64_t* holes = found.holes.room<int64_t>(most * sizeof(int64_t));
  int64_t count = 0, hole_count = 0;
  auto add = [&](double value, bool valid) {
    // Chosen by index, because a branch on nulls is mispredicted too often.
    const double choices[] = {kNan, value};
    holes[hole_count] = count;
    hole_count += !valid;
    numbers[count++] = choices[valid];
  };
  const bool plain = !rows.is_list() && width == 1;
  for (int64_t row = 0; row < rows.size(); ++row) {
    if (plain) {
      add(values[row], elements.valid(row));
    } else if (const int64_t begin = rows.begin(row), end = rows.begin(row + 1);
               !rows.valid(row) || (out.shape && begin == end)) {
      for (int64_t i = 0; i < width; ++i) add(0, false);
    } else if (out.shape && end - begin != width) {
      throw Unencodable{row, "wrong_count", std::to_string(end - begin)};
    } else {
      for (int64_t i = begin; i < end; ++i) add(values[i], elements.valid(i));
    }
    if (!may_miss && hole_count) throw Unencodable{row, "missing", ""};
    if (!out.shape) out.offsets.data<int64_t>()[row + 1] = count;
  }
  found.numbers.advance(count * sizeof(double));
  found.holes.advance(hole_count * sizeof(int64_t));
  return found;
}

Gathered gather(const Rows& rows, bool may_miss, Encoded& out) {
  const Elements& values = rows.values();
  switch (values.format) {
    case 'i':
      return gather(rows, values.data<int32_t>(), may_miss, out);
    case 'l':
      return gather(rows, values.data<int64_t>(), may_miss, out);
    case 'f':
      return gather(rows, values.data<float>(), may_miss, out);
    case 'g':
      return gather(rows, values.data<double>(), may_miss, out);
  }
  throw std::invalid_argument("numbers can't be made from this type");
}

[[noreturn]] void blame_overflow(const NumberEncoder& encoder, const double* numbers,
                                 const Encoded& out) {
  int64_t at = 0;
  for (float result; !normalize(encoder, numbers + at, &result, 1);) ++at;
  const int64_t* offsets = out.offsets.data<int64_t>();
  const int64_t row = out.shape ? at / std::max<int64_t>(*out.shape, 1)
                                : std::upper_bound(offsets, offsets + out.rows, at) - offsets - 1;
  throw Unencodable{row, "overflow", ""};
}

// How many boundaries are not above each value. NaN passes them all, as in TensorFlow.
Buffer bucketize(const float* values, int64_t count, const std::vector<float>& boundaries) {
  Buffer ids(count * sizeof(int64_t));
  for (int64_t start = 0; start < count; start += kRun) {
    // A run of values takes each step together, so that none waits for its last one.
    const int64_t size = std::min(kRun, count - start);
    const float* run = values + start;
    uint32_t passed[kRun] = {};
    if (boundaries.size() <= 32) {
      for (const float boundary : boundaries) {
        for (int64_t i = 0; i < size; ++i) passed[i] += !(run[i] < boundary);
      }
    } else {
      for (uint32_t open = boundaries.size(); open; open /= 2) {
        for (int64_t i = 0; i < size; ++i) {
          passed[i] += !(run[i] < boundaries[passed[i] + open / 2]) * (open - open / 2);
        }
      }
    }
    std::copy_n(passed, size, ids.data<int64_t>() + start);
  }
  return ids;
}

}  // namespace

Encoded NumberEncoder::encode(const Rows& rows, Shape shape) const {
  Encoded out(shape, rows.size(), boundaries ? sizeof(int64_t) : sizeof(float));
  const Gathered found = gather(rows, fill || !defaults.empty(), out);
  const int64_t count = found.numbers.size() / sizeof(double);
  out.values.resize(count * sizeof(float));
  float* results = out.values.data<float>();
  if (normalize(*this, found.numbers.data<double>(), results, count)) {
    blame_overflow(*this, found.numbers.data<double>(), out);
  }
  for (size_t i = 0; !fill && i < found.holes.size() / sizeof(int64_t); ++i) {
    const int64_t hole = found.holes.data<int64_t>()[i];
    results[hole] = defaults[defaults.size() == 1 ? 0 : hole % defaults.size()];
  }
  if (boundaries) out.values = bucketize(results, count, *boundaries);
  return out;
}

}  // namespace feedline
