// Python's arithmetic, comparisons and logic, on two columns. Either may be a single row.
#include <cmath>
#include <functional>

#include "program/operation.h"

namespace feedline {
namespace {

constexpr char kByZero[] = "divide by zero";

template <class T>
struct Same {
  T value;
  T operator[](int64_t) const { return value; }
};

// `function(left, right)` for each row. A single row is read once, so that the loop vectorises.
template <class To, class Left, class Right, class Function>
Column each_pair(const Call& call, Left left, Right right, Function function) {
  auto loop = [&](auto a, auto b) {
    return each_row<To>(call.size, call.all_valid(),
                        [&](int64_t i) { return function(a[i], b[i]); });
  };
  if (call[1].size != call.size)
    return loop(left, Same<std::decay_t<decltype(right[0])>>{right[0]});
  if (call[0].size != call.size) return loop(Same<std::decay_t<decltype(left[0])>>{left[0]}, right);
  return loop(left, right);
}

template <class Body>
Column with_operand(const Column& column, Body body) {
  return with_type<int64_t, uint64_t, float, double>(column.storage, body);
}

// A rule has `of_floats(a, b)`, and `of_integers(a, b, result)`, which returns why it can't.
template <class Rule>
Column arithmetic(const Call& call) {
  call[1].expect(call[0].storage);
  return with_operand(call[0], [&](auto zero) {
    using T = decltype(zero);
    const T *left = call[0].values<T>(), *right = call[1].values<T>();
    if constexpr (std::is_floating_point_v<T>) {
      return each_pair<T>(call, left, right, [](T a, T b) { return Rule::of_floats(a, b); });
    } else {
      bool failed = false;
      const Column results = each_pair<T>(call, left, right, [&](T a, T b) {
        T result = 0;
        failed |= Rule::of_integers(a, b, result) != nullptr;
        return result;
      });
      const Indirect a(call[0]), b(call[1]);
      for (int64_t i = 0; failed && i < call.size; ++i) {
        const char* reason = Rule::of_integers(left[a[i]], right[b[i]], zero);
        if (reason && results.validity()[i]) throw BadRow{i, reason};
      }
      return results;
    }
  });
}

#define FEEDLINE_CHECKED(Name, symbol, builtin)            \
  struct Name {                                            \
    template <class T>                                     \
    static T of_floats(T a, T b) {                         \
      return a symbol b;                                   \
    }                                                      \
    template <class T>                                     \
    static const char* of_integers(T a, T b, T& result) {  \
      return builtin(a, b, &result) ? kOverflow : nullptr; \
    }                                                      \
  }
FEEDLINE_CHECKED(Add, +, __builtin_add_overflow);
FEEDLINE_CHECKED(Subtract, -, __builtin_sub_overflow);
FEEDLINE_CHECKED(Multiply, *, __builtin_mul_overflow);

// The remainder has the divisor's sign.
struct Modulo {
  template <class T>
  static T of_floats(T a, T b) {
    const T rest = std::fmod(a, b);
    return rest == 0 ? std::copysign(T{0}, b) : (rest < 0) != (b < 0) ? rest + b : rest;
  }
  template <class T>
  static const char* of_integers(T a, T b, T& result) {
    if (b == 0) return kByZero;
    result = std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
    if constexpr (std::is_signed_v<T>) result += result && (result ^ b) < 0 ? b : 0;
    return nullptr;
  }
};

struct FloorDivide {
  template <class T>
  static T of_floats(T a, T b) {
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    const T whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (whole == 0) return std::copysign(T{0}, a / b);
    // `whole` may be off by a rounding.
    return std::floor(whole) + (whole - std::floor(whole) > T{0.5});
  }
  template <class T>
  static const char* of_integers(T a, T b, T& result) {
    if (b == 0) return kByZero;
    if (std::is_signed_v<T> && b == T(-1)) return Subtract::of_integers(T{0}, a, result);
    result = a / b;
    if constexpr (std::is_signed_v<T>) result -= a % b && (a ^ b) < 0;
    return nullptr;
  }
};

struct Power {
  template <class T>
  static T of_floats(T a, T b) {
    return std::pow(a, b);
  }
  template <class T>
  static const char* of_integers(T a, T b, T& result) {
    if (std::is_signed_v<T> && int64_t(b) < 0) {
      return "integers to negative integer powers are not allowed";
    }
    for (result = 1; b; b /= 2) {
      if (b % 2 && __builtin_mul_overflow(result, a, &result)) return kOverflow;
      if (b > 1 && __builtin_mul_overflow(a, a, &a)) return kOverflow;
    }
    return nullptr;
  }
};

template <class Function, class... Types>
Column unchecked(const Call& call) {
  return with_type<Types...>(call[1].expect(call[0].storage).storage, [&](auto zero) {
    using T = decltype(zero);
    return each_pair<T>(call, call[0].values<T>(), call[1].values<T>(), Function());
  });
}

// Negative, zero or positive as the integer is below, at or above the other number; NaN for NaN.
template <class Integer, class Other>
double order_of(Integer a, Other b) {
  if constexpr (std::is_floating_point_v<Other>) {
    // Rounding keeps the order, but can make different numbers equal.
    if (double(a) != b) return double(a) - b;
  }
  return double(__int128(a) - __int128(b));
}

// Numbers of different types are compared exactly.
template <class Test>
Column compare(const Call& call) {
  const Storage storage = call[0].storage;
  if (storage == Storage::kText) {
    return each_pair<bool>(call, call[0].texts(), call.texts(1).texts(), Test());
  }
  if (storage == call[1].storage) {
    return with_type<int64_t, float, double, int32_t, uint64_t, bool>(storage, [&](auto zero) {
      using T = decltype(zero);
      return each_pair<bool>(call, call[0].values<T>(), call[1].values<T>(), Test());
    });
  }
  const Indirect a(call[0]), b(call[1]);
  return with_type<int64_t, uint64_t, double>(storage, [&](auto left) {
    return with_type<int64_t, uint64_t, double>(call[1].storage, [&](auto right) {
      using Left = decltype(left);
      return each_row<bool>(call.size, call.all_valid(), [&](int64_t i) {
        left = call[0].values<Left>()[a[i]], right = call[1].values<decltype(right)>()[b[i]];
        if constexpr (std::is_integral_v<Left>) return Test()(order_of(left, right), 0.0);
        if constexpr (std::is_integral_v<decltype(right)>)
          return Test()(0.0, order_of(right, left));
        return false;
      });
    });
  });
}

// As in SQL: a side that is `kDeciding` decides, even if the other is null.
template <bool kDeciding>
Column logic(const Call& call) {
  const bool *left = call.flags(0).values<bool>(), *right = call.flags(1).values<bool>();
  auto decides = [=, a = call[0].validity(), b = call[1].validity()](int64_t i) {
    return (a[i] & (left[i] == kDeciding)) | (b[i] & (right[i] == kDeciding));
  };
  Shared<uint8_t> valid = call.all_valid();
  if (valid) {
    valid = each_flag(call.size, [&](int64_t i) { return valid.get()[i] | decides(i); });
  }
  return each_row<bool>(call.size, valid, [&](int64_t i) { return bool(decides(i)) == kDeciding; });
}

Column invert(const Call& call) {
  return each_row<bool>(call.size, call[0].valid,
                        [flags = call.flags(0).values<bool>()](int64_t i) { return !flags[i]; });
}

constexpr Inputs kAny = Inputs::kOneOrAll;
const Operations operations{
    {"add_checked", arithmetic<Add>, kAny},
    {"subtract_checked", arithmetic<Subtract>, kAny},
    {"multiply_checked", arithmetic<Multiply>, kAny},
    {"floor_divide", arithmetic<FloorDivide>, kAny},
    {"modulo", arithmetic<Modulo>, kAny},
    {"power_checked", arithmetic<Power>, kAny},
    {"divide", unchecked<std::divides<>, float, double>, kAny},
    {"bit_wise_and", unchecked<std::bit_and<>, int64_t, uint64_t>, kAny},
    {"bit_wise_or", unchecked<std::bit_or<>, int64_t, uint64_t>, kAny},
    {"equal", compare<std::equal_to<>>, kAny},
    {"not_equal", compare<std::not_equal_to<>>, kAny},
    {"less", compare<std::less<>>, kAny},
    {"less_equal", compare<std::less_equal<>>, kAny},
    {"greater", compare<std::greater<>>, kAny},
    {"greater_equal", compare<std::greater_equal<>>, kAny},
    {"and_kleene", logic<false>},
    {"or_kleene", logic<true>},
    {"invert", invert},
};

}  // namespace
}  // namespace feedline
