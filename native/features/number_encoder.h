// Turns numbers into float32 values, or into the ids of their buckets.
#pragma once

#include <vector>

#include "features/encoding.h"

namespace feedline {

enum class NumberRule {
  kNone,
  kLog1p,
  kLog10,  // log10(x) where x > a, else b.
  kScale,  // (x - a) / b.
};

// The members act in their order, in float64.
struct NumberEncoder {
  std::optional<double> fill;  // For nulls and NaN.
  double low, high;
  NumberRule rule;
  double a, b;
  std::vector<float> defaults;  // For what is still missing: one value, or a row. May be empty.
  std::optional<std::vector<float>> boundaries;

  Encoded encode(const Rows& rows, Shape shape) const;
};

}  // namespace feedline
