#include "stats/sketches.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace feedline {
namespace {

constexpr size_t kExactEntries = 1024;
// In the outer 1/64 of the weight, gaps shrink towards the ends, so that outliers stay visible.
constexpr double kTail = 64;

// Drops every entry whose neighbours are close enough without it.
Buffer thinned(Buffer summary, size_t size, double gap) {
  auto* entries = summary.data<RankBound>();
  if (size > kExactEntries) {
    const double total = entries[size - 1].through;
    size_t kept = 1;
    RankBound last = entries[0];
    for (size_t i = 1; i + 1 < size; ++i) {
      const RankBound& next = entries[i + 1];
      const double outside = std::min(last.through, total - next.below);
      const bool finite_extreme = std::isinf(last.value) || std::isinf(next.value);
      if (finite_extreme || next.below - last.through > gap * std::min(total, kTail * outside)) {
        entries[kept++] = last = entries[i];
      }
    }
    entries[kept] = entries[size - 1];
    size = kept + 1;
  }
  summary.resize(size * sizeof(RankBound));
  return summary;
}

// Without weights a rank is an index, so the values that would be dropped can be leapt over.
Buffer summarize_unweighted(const double* values, size_t count, double gap) {
  size_t distinct = 1;
  for (size_t i = 1; i < count && distinct <= kExactEntries; ++i) {
    distinct += values[i] != values[i - 1];
  }
  if (distinct <= kExactEntries) gap = 0;
  const double* end = values + count;
  const size_t finite_end = std::lower_bound(values, end, HUGE_VAL) - values;
  const double total = count, slope = gap * kTail, final_slope = slope / (1 + slope);
  Buffer summary;
  for (size_t target = 0, through = 0; through < count;) {
    const double value = values[target];
    size_t below = target;
    while (below > through && values[below - 1] == value) --below;
    through = target + 1;
    while (through < count && values[through] == value) ++through;
    summary.push(RankBound{value + 0.0, double(below), double(through)});  // -0.0 becomes 0.0.
    target = through;
    if (std::isfinite(value) && through < finite_end) {
      const double leap = std::min({gap * total, slope * through, final_slope * (total - through)});
      target = std::min(through + size_t(leap), finite_end - 1);
    }
  }
  return summary;
}

// Two sums over the finite values. Four lanes keep the additions from waiting for each other.
template <class Terms>
std::pair<double, double> sums(const double* values, const double* weights, size_t count,
                               Terms terms) {
  double first[4] = {}, second[4] = {};
  auto add = [&](size_t lane, size_t i) {
    const double weight = weights ? weights[i] : 1.0;
    if (!std::isfinite(values[i]) || !(weight > 0)) return;
    const auto [a, b] = terms(values[i], weight);
    first[lane] += a;
    second[lane] += b;
  };
  size_t i = 0;
  for (; i + 4 <= count; i += 4) add(0, i), add(1, i + 1), add(2, i + 2), add(3, i + 3);
  for (; i < count; ++i) add(0, i);
  return {first[0] + first[1] + first[2] + first[3], second[0] + second[1] + second[2] + second[3]};
}

}  // namespace

Moments moments(const double* values, const double* weights, size_t count) {
  // Summing distances from one of the values keeps the mean of a constant column exact.
  size_t middle = count / 2;
  while (middle < count && !(std::isfinite(values[middle]) && (!weights || weights[middle] > 0))) {
    ++middle;
  }
  const double origin = middle < count ? values[middle] : 0;
  const auto [total, offset] = sums(values, weights, count, [=](double value, double weight) {
    return std::pair(weight, weight * (value - origin));
  });
  if (total == 0) return {};
  const double mean = origin + offset / total;
  if (!std::isfinite(mean)) {  // Values near the greatest double, which a sum of shares survives.
    auto share = [all = total](double value, double weight) {
      return std::pair(weight / all * value, 0.0);
    };
    return {total, sums(values, weights, count, share).first, HUGE_VAL};
  }
  const auto [residue, squares] = sums(values, weights, count, [=](double value, double weight) {
    return std::pair(weight * (value - mean), weight * (value - mean) * (value - mean));
  });
  if (!std::isfinite(squares)) return {total, mean, HUGE_VAL};
  // The residue is what rounding did to the first pass.
  return {total, mean + residue / total, std::max(0.0, squares - residue / total * residue)};
}

Buffer summarize_sorted(const double* values, const double* weights, size_t count, double gap) {
  if (!weights) return summarize_unweighted(values, count, gap);
  Buffer summary(count * sizeof(RankBound));
  auto* entries = summary.data<RankBound>();
  size_t size = 0;
  double below = 0, through = 0;
  for (size_t i = 0; i < count; ++i) {
    through += weights[i];
    entries[size] = {values[i] + 0.0, below, through};
    const bool run_ends = i + 1 == count || values[i + 1] != values[i];
    size += run_ends;
    below = run_ends ? through : below;
  }
  return thinned(std::move(summary), size, gap);
}

Buffer merge_summaries(const RankBound* left, size_t left_size, const RankBound* right,
                       size_t right_size, double gap) {
  Buffer summary((left_size + right_size) * sizeof(RankBound));
  auto* entries = summary.data<RankBound>();
  size_t size = 0, i = 0, j = 0;
  auto through_before = [](const RankBound* side, size_t i) { return i ? side[i - 1].through : 0; };
  while (i < left_size && j < right_size) {
    const RankBound &a = left[i], &b = right[j];
    i += !(b.value < a.value);
    j += !(a.value < b.value);
    entries[size++] = {std::min(a.value, b.value), a.below + b.below,
                       through_before(left, i) + through_before(right, j)};
  }
  auto finish = [&](const RankBound* rest, const RankBound* end, double other_total) {
    for (; rest < end; ++rest) {
      entries[size++] = {rest->value, rest->below + other_total, rest->through + other_total};
    }
  };
  finish(left + i, left + left_size, through_before(right, j));
  finish(right + j, right + right_size, through_before(left, i));
  return thinned(std::move(summary), size, gap);
}

}  // namespace feedline
