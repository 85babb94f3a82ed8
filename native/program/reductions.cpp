// Operations that make one value of each list.
#include "program/operation.h"

namespace feedline {
namespace {

// `fold(first, end, row)` for each list of numbers. It is null where the list holds a null.
template <class Fold>
Column reduce(const Call& call, bool needs_one, Fold fold) {
  const Column values = unpicked(call.lists(0).child());
  const Splits splits = call[0].splits();
  const Shared<uint8_t> valid = each_flag(call.size, [&](int64_t i) {
    const int64_t length = splits.length(i);
    const bool has_null = values.valid && std::memchr(values.valid.get() + splits[i], 0, length);
    return call[0].validity()[i] && !has_null && (length || !needs_one);
  });
  return with_type<double, int64_t, float, uint64_t>(values.storage, [&](auto zero) {
    const auto* numbers = values.values<decltype(zero)>();
    return each_row<decltype(zero)>(call.size, valid, [&](int64_t i) {
      return valid.get()[i] ? fold(numbers + splits[i], numbers + splits[i + 1], i) : zero;
    });
  });
}

// Only the result must fit, not each step on the way.
template <bool kProduct>
Column total(const Call& call) {
  return reduce(call, false, [](const auto* at, const auto* end, int64_t row) {
    using T = std::decay_t<decltype(*at)>;
    std::conditional_t<std::is_integral_v<T>, __int128, T> result = kProduct;
    if (kProduct && std::is_integral_v<T> && std::find(at, end, 0) != end) return T{0};
    bool overflows = false;
    for (; at != end; ++at) {
      if constexpr (kProduct && std::is_integral_v<T>) {
        overflows |= __builtin_mul_overflow(result, *at, &result);
      } else if constexpr (kProduct) {
        result *= *at;
      } else {
        result += *at;
      }
    }
    if (std::is_integral_v<T> && (overflows || T(result) != result)) {
      throw BadRow{row, kOverflow};
    }
    return T(result);
  });
}

// NaN wins.
template <class Beats>
Column extreme(const Call& call) {
  return reduce(call, true, [](const auto* at, const auto* end, int64_t) {
    auto best = *at;
    for (; at != end; ++at) best = Beats()(*at, best) || *at != *at ? *at : best;
    return best;
  });
}

// Whether a condition is true; null if only a null could make it so.
Column any(const Call& call) {
  const Column flags = unpicked(call.lists(0).child());
  const bool* given = flags.expect(Storage::kBool).values<bool>();
  const Splits splits = call[0].splits();
  auto valid = allocate<uint8_t>(call.size);
  Column found = each_row<bool>(call.size, {}, [&, known = flags.validity()](int64_t row) {
    bool has_true = false, has_null = false;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      has_true |= given[i] & known[i], has_null |= !known[i];
    }
    valid.get()[row] = call[0].validity()[row] && (has_true || !has_null);
    return has_true;
  });
  found.set_validity(valid);
  return found;
}

// Lists of floats without nulls: the differences between neighbours after sorting, or 0 for one.
Column gaps(const Call& call) {
  const Column values = unpicked(call.lists(0).child());
  const double* given = values.expect(Storage::kFloat64).values<double>();
  auto splits = allocate<int64_t>(call.size + 1);
  auto found = allocate<double>(values.size);
  int64_t count = *splits = 0;
  for (int64_t row = 0; row < call.size; ++row) {
    const int64_t length = call[0].splits().length(row);
    double* own = std::copy_n(given + call[0].splits()[row], length, found.get() + count) - length;
    std::sort(own, std::partition(own, own + length, [](double x) { return x == x; }));
    for (int64_t i = 1; i < length; ++i) own[i - 1] = own[i] - own[i - 1];
    if (length == 1) own[0] = 0;
    splits.get()[row + 1] = count += length - (length > 1);
  }
  return lists_column(call.size, splits, numbers_column(count, found), call[0].valid);
}

const Operations operations{
    {"sum", total<false>},
    {"product", total<true>},
    {"min", extreme<std::less<>>},
    {"max", extreme<std::greater<>>},
    {"any", any},
    {"gaps", gaps},
};

}  // namespace
}  // namespace feedline
