// Helpers for formulas. A number type brings its own arithmetic, comparisons, `where`, `full_like`,
// `abs`, `sqrt`, `exp`, `expm1`, `log` and `log1p`; those of double are here. It may also overload
// a helper for which it has something quicker.
//
// Both sides of a `where` are evaluated, and autograd differentiates both. Keep the arguments of
// the untaken side in range, or it leaks NaN into derivatives.
#pragma once

#include <cmath>
#include <limits>

#include "losskit/api.h"

namespace losskit::formula {

using std::abs, std::sqrt, std::exp, std::expm1, std::log, std::log1p;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A number type from another namespace names this as a base or a template argument, so that any
/// formula finds the helpers without qualifying them.
struct WithHelpers {};

template <class T>
concept NumberType = requires(T x) { where(x < x, x, x); };

// NOLINTBEGIN(bugprone-macro-parentheses): an operator takes none
#define LOSSKIT_ASSIGNMENT(assignment, symbol)                           \
  template <NumberType T, class Other>                                   \
  LOSSKIT_HOST_DEVICE T& operator assignment(T& x, const Other& other) { \
    return x = x symbol other;                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)
LOSSKIT_ASSIGNMENT(+=, +)
LOSSKIT_ASSIGNMENT(-=, -)
LOSSKIT_ASSIGNMENT(*=, *)
LOSSKIT_ASSIGNMENT(/=, /)
#undef LOSSKIT_ASSIGNMENT

/// Lets a series stop early for number types that hold floats.
template <class T>
concept SinglePrecision = sizeof(typename T::Scalar) == sizeof(float);

constexpr double where(bool condition, double if_true, double if_false) {
  return condition ? if_true : if_false;
}

constexpr double full_like(double /*model*/, double value) { return value; }

// A limit goes by value, since a GPU cannot refer to a constant of the host.
// NOLINTBEGIN(performance-unnecessary-value-param)

/// min(x, limit), but NaN stays NaN.
template <class T, class Limit>
LOSSKIT_HOST_DEVICE T at_most(const T& x, Limit limit) {
  return where(x > limit, limit, x);
}

/// max(x, limit), but NaN stays NaN.
template <class T, class Limit>
LOSSKIT_HOST_DEVICE T at_least(const T& x, Limit limit) {
  return where(x < limit, limit, x);
}
// NOLINTEND(performance-unnecessary-value-param)

template <class T, class Limit>
LOSSKIT_HOST_DEVICE T within(const T& x, const Limit& radius) {
  return at_most(at_least(x, -radius), radius);
}

template <class T>
LOSSKIT_HOST_DEVICE auto is_nan(const T& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// -1, 0 or 1, but NaN stays NaN.
template <class T>
LOSSKIT_HOST_DEVICE T sign(const T& x) {
  return where(x > 0, 1, where(x < 0, -1, 0 * x));
}

/// |x|, with a slope of 1 at 0. With `with_sign_of`, it gives a function that is smooth at 0 the
/// right derivatives there.
template <class T>
LOSSKIT_HOST_DEVICE T magnitude(const T& x) {
  return where(x < 0, -x, x);
}

/// For a size that is not negative.
template <class T>
LOSSKIT_HOST_DEVICE T with_sign_of(const T& x, const T& size) {
  return where(x < 0, -size, size);
}

/// max(log x, floor), for x >= 0.
template <class T>
LOSSKIT_HOST_DEVICE T log_at_least(const T& x, double floor) {
  const auto zero = x == 0;
  return where(zero, floor, at_least(log(where(zero, 1, x)), floor));
}

/// max(log(1 + x), floor), for x >= -1 and a floor that only x = -1 reaches.
template <class T>
LOSSKIT_HOST_DEVICE T log1p_at_least(const T& x, double floor) {
  const auto lowest = x == -1;
  return where(lowest, floor, log1p(where(lowest, 0, x)));
}

/// ω r, in which a zero factor wins over an infinite one.
template <class T>
LOSSKIT_HOST_DEVICE T influence_of(const T& weight, const T& r) {
  const T product = weight * r;
  return where(is_nan(product) & (weight == weight), 0, product);  // NOLINT(misc-redundant-*)
}

/// Beyond this, 1 + |x| rounds to |x| in any type, and x² soon overflows a float.
inline constexpr double kHuge = 1e18;

/// log(1 + x²), also where x² would overflow.
template <class T>
LOSSKIT_HOST_DEVICE T log1p_of_square(const T& x) {
  const auto huge = abs(x) > kHuge;
  return where(huge, 2, 1) * log1p(where(huge, abs(x), x * x));
}

/// For exponents of 1 or more.
template <class T>
LOSSKIT_HOST_DEVICE T integer_power(T base, int exponent) {
  T result = base;
  for (int rest = exponent - 1; rest > 0; rest /= 2) {
    if (rest % 2 == 1) {
      result = result * base;
    }
    if (rest > 1) {
      base = base * base;
    }
  }
  return result;
}

/// With the constant coefficient first.
template <class T, class... Rest>
LOSSKIT_HOST_DEVICE T polynomial(const T& x, double coefficient, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return full_like(x, coefficient);
  } else {
    return polynomial(x, rest...) * x + coefficient;
  }
}

/// (atanh(z) - z) / z³ = 1/3 + z²/5 + z⁴/7 + ..., to rounding error for |z| <= 0.2.
template <class T>
LOSSKIT_HOST_DEVICE T atanh_remainder(const T& z_squared, bool in_float = SinglePrecision<T>) {
  const int terms = in_float ? 4 : 11;
  T sum = full_like(z_squared, 1.0 / (2 * terms + 1));
#ifndef __CUDACC__
#pragma GCC unroll 16
#endif
  for (int term = terms - 1; term > 0; --term) {
    sum = sum * z_squared + 1.0 / (2 * term + 1);
  }
  return sum;
}

}  // namespace losskit::formula
