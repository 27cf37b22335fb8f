// Exponentials and logarithms that inline into a loop. Each is within 4 units in the last place
// on its whole range, subnormal numbers included, and keeps NaN.
#pragma once

#include <limits>
#include <numbers>

#include "kernels/cpu/simd/vec.h"
#include "losskit/formula/math.h"

namespace losskit::cpu::LOSSKIT_ISA {

template <class T>
struct Format {
  using Limits = std::numeric_limits<T>;
  static constexpr int kFractionBits = Limits::digits - 1;
  static constexpr int kBias = Limits::max_exponent - 1;
  /// Adding this rounds to an integer, and leaves that integer in the low bits.
  static constexpr T kRounder = static_cast<T>(3ULL << (kFractionBits - 1));
};

/// 2ⁿ from n + kRounder.
template <class T>
Vec<T> power_of_two(Vec<T> rounded) {
  return Vec<T>::from_bits((rounded.bits() + Format<T>::kBias) << Format<T>::kFractionBits);
}

/// exp(x) - 1 for |x| <= log(2)/2, by Taylor's series.
template <class T>
Vec<T> small_expm1(Vec<T> x) {
  constexpr int kDegree = sizeof(T) == sizeof(float) ? 7 : 13;
  double factorial = 1;
#pragma GCC unroll 16
  for (int k = 2; k <= kDegree; ++k) {
    factorial *= k;
  }
  Vec<T> sum = 1 / factorial;
#pragma GCC unroll 16
  for (int k = kDegree; k > 2; --k) {
    factorial /= k;
    sum = sum * x + 1 / factorial;
  }
  return sum * (x * x) + x;
}

template <class T>
struct Exponential {
  Vec<T> value;
  Vec<T> minus_one;
};

template <class T>
Exponential<T> exponential(Vec<T> x) {
  using F = Format<T>;
  // The high part of log 2 has so few bits that n times it is exact.
  constexpr double kLog2High = 0.693359375;
  constexpr double kLog2Low = -2.121944400546905827679e-4;
  x = formula::within(x, (F::kBias + F::kFractionBits + 4) * std::numbers::ln2);

  const Vec<T> n = (x * std::numbers::log2e + F::kRounder) - F::kRounder;
  const Vec<T> rest = small_expm1(x - n * kLog2High - n * kLog2Low);
  // 2ⁿ in two factors, since by itself it may be out of range.
  const Vec<T> half = 0.5 * n + F::kRounder;
  const Vec<T> other_half = n - (half - F::kRounder) + F::kRounder;
  const Vec<T> value = (rest + 1) * power_of_two(half) * power_of_two(other_half);
  return {value, where(n == 0, rest, value - 1)};
}

template <class T>
Vec<T> exp(Vec<T> x) {
  return exponential(x).value;
}

template <class T>
Vec<T> expm1(Vec<T> x) {
  return exponential(x).minus_one;
}

/// x = 2^exponent (1 + fraction), with 1 + fraction between √½ and √2.
template <class T>
struct Decomposed {
  Vec<T> exponent;
  Vec<T> fraction;
};

template <class T>
Decomposed<T> decompose(Vec<T> x) {
  using F = Format<T>;
  const auto one = Vec<T>(1).bits();
  const auto biased =
      (x.bits() + (one - Vec<T>(std::numbers::sqrt2 / 2).bits())) >> F::kFractionBits;
  const Vec<T> mantissa = Vec<T>::from_bits(x.bits() + one - (biased << F::kFractionBits));
  const Vec<T> exponent = Vec<T>::from_bits(biased | Vec<T>(F::kRounder).bits());
  return {exponent - (F::kRounder + F::kBias), mantissa - 1};
}

/// The logarithm of x from its parts, by log(1 + f) = 2 atanh(f/(2 + f)).
template <class T>
Vec<T> logarithm(Vec<T> x, Decomposed<T> parts) {
  const Vec<T> f = parts.fraction;
  const Vec<T> z = f / (2 + f);
  const Vec<T> z_squared = z * z;
  // 2z = f - f z, and the exact f carries most of the result.
  const Vec<T> of_mantissa = f - z * (f - 2 * z_squared * formula::atanh_remainder(z_squared));
  const Vec<T> finite = parts.exponent * std::numbers::ln2 + of_mantissa;
  return where(x < formula::kInfinity, finite, x);
}

/// For x > 0.
template <class T>
Vec<T> log(Vec<T> x) {
  constexpr int kLift = Format<T>::kFractionBits;
  const auto subnormal = x < Format<T>::Limits::min();
  Decomposed<T> parts = decompose(where(subnormal, x * (1ULL << kLift), x));
  parts.exponent = where(subnormal, parts.exponent - kLift, parts.exponent);
  return logarithm(x, parts);
}

/// For x > -1.
template <class T>
Vec<T> log1p(Vec<T> x) {
  Decomposed<T> parts = decompose(1 + x);
  parts.fraction = where(parts.exponent == 0, x, parts.fraction);
  return logarithm(x, parts);
}

}  // namespace losskit::cpu::LOSSKIT_ISA
