// Helpers for formulas. A number type brings its own arithmetic, comparisons, `where`, `full_like`,
// `abs`, `sqrt`, `exp`, `expm1`, `log` and `log1p`; those of double are here.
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

/// ω r, in which a zero factor wins over an infinite one.
template <class T>
LOSSKIT_HOST_DEVICE T influence_of(const T& weight, const T& r) {
  const T product = weight * r;
  return where(is_nan(product) & (weight == weight), 0, product);  // NOLINT(misc-redundant-*)
}

/// log(1 + x²), also where x² would overflow.
template <class T>
LOSSKIT_HOST_DEVICE T log1p_of_square(const T& x) {
  const auto huge = abs(x) > 1e9;
  const T logarithm = log1p(where(huge, abs(x) - 1, x * x));
  return where(huge, 2 * logarithm, logarithm);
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
LOSSKIT_HOST_DEVICE T atanh_remainder(const T& z_squared) {
  constexpr int kTerms = SinglePrecision<T> ? 4 : 11;
  T sum = full_like(z_squared, 1.0 / (2 * kTerms + 1));
#ifndef __CUDACC__
#pragma GCC unroll 16
#endif
  for (int term = kTerms - 1; term > 0; --term) {
    sum = sum * z_squared + 1.0 / (2 * term + 1);
  }
  return sum;
}

}  // namespace losskit::formula
