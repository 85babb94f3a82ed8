// Deterministic, mergeable summaries of numbers. Weights may be null, which means 1 each.
#pragma once

#include <cstddef>

#include "core/buffer.h"

namespace feedline {

struct Moments {
  double weight = 0;
  double mean = 0;
  double squared_deviations = 0;
};

// Of the finite values.
Moments moments(const double* values, const double* weights, size_t count);

// One entry of a quantile summary. A summary is sorted by value and holds both extremes.
struct RankBound {
  double value;
  double below;    // At most this much weight lies below the value.
  double through;  // At least this much lies below it or on it.
};

// Both return a summary in which at most the share `gap` of the weight can lie between two
// neighbours. One with few entries is left as exact as it is.
Buffer summarize_sorted(const double* values, const double* weights, size_t count, double gap);
Buffer merge_summaries(const RankBound* left, size_t left_size, const RankBound* right,
                       size_t right_size, double gap);

}  // namespace feedline
