// Operations on one column of numbers or times.
#include <cmath>
#include <limits>
#include <map>

#include "program/operation.h"

namespace feedline {
namespace {

// Whether `To` holds the value. A float may be rounded, but not become infinite.
template <class To, class From>
bool fits(From value) {
  if constexpr (std::is_floating_point_v<To>) {
    return !(std::abs(double(value)) >= 0x1.ffffffp127) || sizeof(To) == 8 || std::isinf(value);
  } else if constexpr (std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    return value >= double(Limits::min()) && value < double(Limits::max()) + 1 &&
           value == std::trunc(value);
  } else {
    return __int128(To(value)) == __int128(value);
  }
}

// (numbers; type, message that shows a value). Without a message, what doesn't fit is as in C.
Column convert(const Call& call) {
  const Storage storage = call.setting<Shared<ArrowType>>(0)->storage;
  const std::string* message = call.optional<std::string>(1);
  if (storage == call[0].storage) return call[0];
  return with_any_number(call[0].storage, [&](auto from) {
    return with_any_number(storage, [&](auto to) {
      using From = decltype(from);
      using To = decltype(to);
      const From* given = call[0].values<From>();
      // C++ leaves these undefined unless they fit.
      constexpr bool kRisky =
          std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>;
      int lost = 0;
      const Column converted = each_row<To>(call.size, call[0].valid, [&](int64_t i) {
        const bool sound = fits<To>(given[i]);
        lost |= !sound;
        return kRisky && !sound ? To{} : static_cast<To>(given[i]);
      });
      const int64_t row = first_bad(lost && message ? call.size : 0, call[0].validity(),
                                    [&](int64_t i) { return !fits<To>(given[i]); });
      if (row >= 0) throw BadRow{row, worded(*message, {shown(call[0], row)})};
      return converted;
    });
  });
}

// (floats; the function's name). Where it is undefined it gives NaN or an infinity.
Column function(const Call& call) {
#define FEEDLINE_NAMED(name)                     \
  {                                              \
    #name, [](double x) { return std::name(x); } \
  }
  static const std::map<std::string, double (*)(double)> functions{
      FEEDLINE_NAMED(sin),   FEEDLINE_NAMED(cos),   FEEDLINE_NAMED(tan),   FEEDLINE_NAMED(sinh),
      FEEDLINE_NAMED(cosh),  FEEDLINE_NAMED(tanh),  FEEDLINE_NAMED(asin),  FEEDLINE_NAMED(acos),
      FEEDLINE_NAMED(atan),  FEEDLINE_NAMED(asinh), FEEDLINE_NAMED(acosh), FEEDLINE_NAMED(atanh),
      FEEDLINE_NAMED(log),   FEEDLINE_NAMED(log2),  FEEDLINE_NAMED(log10), FEEDLINE_NAMED(log1p),
      FEEDLINE_NAMED(exp),   FEEDLINE_NAMED(sqrt),  FEEDLINE_NAMED(floor), FEEDLINE_NAMED(ceil),
      FEEDLINE_NAMED(trunc), FEEDLINE_NAMED(rint),  FEEDLINE_NAMED(round), FEEDLINE_NAMED(fabs)};
  const auto chosen = functions.at(call.text(0));
  return with_type<double, float>(call[0].storage, [&](auto zero) {
    const auto* given = call[0].values<decltype(zero)>();
    return each_row<decltype(zero)>(call.size, call[0].valid,
                                    [=](int64_t i) { return chosen(given[i]); });
  });
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// The year, month and day that lie so many days after the start of 1970.
struct Date {
  explicit Date(int64_t days) {
    // Years that start in March have their leap day last, and 400 of them always as many days.
    constexpr int64_t kEra = 146'097, kMarchOfYear0 = -719'468;
    const int64_t era = floor_divide(days - kMarchOfYear0, kEra);
    int64_t rest = days - kMarchOfYear0 - era * kEra;
    year = 400 * era;
    for (const auto& [years, length, most] :
         {std::tuple{100, 36'524, 3}, {4, 1'461, 24}, {1, 365, 3}}) {
      const int64_t count = std::min<int64_t>(rest / length, most);
      year += count * years, rest -= count * length;
    }
    const int64_t from_march = (5 * rest + 2) / 153;
    day = rest - (153 * from_march + 2) / 5 + 1;
    month = (from_march + 2) % 12 + 1;
    year += month <= 2;
  }
  int64_t year, month, day;
};

// (times in UTC; the part's name, how many of their units make a day).
Column calendar(const Call& call) {
  const std::string& part = call.text(0);
  const int64_t a_day = std::max<int64_t>(call.integer(1), 1);
  const int64_t a_minute = std::max<int64_t>(a_day / 1440, 1);
  return with_type<int64_t, int32_t>(call[0].storage, [&](auto zero) {
    const auto* given = call[0].values<decltype(zero)>();
    auto each = [&](auto of) {
      return each_row<int64_t>(call.size, call[0].valid, [&](int64_t i) {
        const int64_t rest = given[i] % a_day;
        return of(floor_divide(given[i], a_day), (rest < 0 ? rest + a_day : rest) / a_minute);
      });
    };
    if (part == "year") return each([](int64_t days, int64_t) { return Date(days).year; });
    if (part == "month") return each([](int64_t days, int64_t) { return Date(days).month; });
    if (part == "day") return each([](int64_t days, int64_t) { return Date(days).day; });
    if (part == "hour") return each([](int64_t, int64_t minutes) { return minutes / 60; });
    if (part == "minute") return each([](int64_t, int64_t minutes) { return minutes % 60; });
    return each([](int64_t days, int64_t) { return (days % 7 + 10) % 7; });  // From a Thursday.
  });
}

// (int64; ascending int64): whether each is among those.
Column among(const Call& call) {
  const Column& set = call.setting<Column>(0).expect(Storage::kInt64);
  const int64_t *given = call[0].expect(Storage::kInt64).values<int64_t>(),
                *held = set.values<int64_t>();
  return each_row<bool>(call.size, call[0].valid, [&](int64_t i) {
    return std::binary_search(held, held + set.size, given[i]);
  });
}

const Operations operations{
    {"convert", convert}, {"function", function}, {"calendar", calendar}, {"among", among}};

}  // namespace
}  // namespace feedline
