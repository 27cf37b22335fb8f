// Exponentials and logarithms that inline into a loop. Each is within 4 units in the last place
// on its whole range, subnormal numbers included, and keeps NaN.
#pragma once

#include <limits>
#include <numbers>

#include "kernels/cpu/simd/bundle.h"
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

/// A Vec or a Bundle.
template <class Number>
concept Lanes = requires { Number::kParts; };

/// x = 2^exponent (1 + fraction), with 1 + fraction between 3/4 and 3/2.
template <class Number>
struct Decomposed {
  Number exponent;
  Number fraction;
};

#ifdef __AVX512F__

/// x 2ⁿ, for a whole n.
inline Vec<float> times_power_of_two(Vec<float> x, Vec<float> n) {
  return Native<float>(_mm512_maskz_scalef_ps(0xffff, x.lanes, n.lanes));
}
inline Vec<double> times_power_of_two(Vec<double> x, Vec<double> n) {
  return Native<double>(_mm512_maskz_scalef_pd(0xff, x.lanes, n.lanes));
}

inline Vec<float> floor_of_log2(Vec<float> x) {
  return Native<float>(_mm512_maskz_getexp_ps(0xffff, x.lanes));
}
inline Vec<double> floor_of_log2(Vec<double> x) {
  return Native<double>(_mm512_maskz_getexp_pd(0xff, x.lanes));
}

inline Vec<float> mantissa(Vec<float> x) {
  return Native<float>(
      _mm512_maskz_getmant_ps(0xffff, x.lanes, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero));
}
inline Vec<double> mantissa(Vec<double> x) {
  return Native<double>(
      _mm512_maskz_getmant_pd(0xff, x.lanes, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero));
}

/// 0 and ∞ get an infinite exponent, and so need no case of their own.
inline constexpr bool kDecomposesLimits = true;

template <bool kMayBeSubnormal, class T>
Decomposed<Vec<T>> decompose(Vec<T> x) {
  const Vec<T> near_one = mantissa(x);
  return {floor_of_log2(x) - floor_of_log2(near_one), near_one - 1};
}

#else

inline constexpr bool kDecomposesLimits = false;

template <class T>
Vec<T> times_power_of_two(Vec<T> x, Vec<T> n) {
  using F = Format<T>;
  const auto power_of = [](Vec<T> rounded) {
    return Vec<T>::from_bits((rounded.bits() + F::kBias) << F::kFractionBits);
  };
  // In two factors, since 2ⁿ by itself may be out of range.
  const Vec<T> half = 0.5 * n + F::kRounder;
  return x * power_of(half) * power_of(n - (half - F::kRounder) + F::kRounder);
}

template <bool kMayBeSubnormal, class T>
Decomposed<Vec<T>> decompose(Vec<T> x) {
  using F = Format<T>;
  if constexpr (kMayBeSubnormal) {
    const auto subnormal = x < F::Limits::min();
    const auto parts = decompose<false>(where(subnormal, x * (1ULL << F::kFractionBits), x));
    return {where(subnormal, parts.exponent - F::kFractionBits, parts.exponent), parts.fraction};
  }
  const auto one = Vec<T>(1).bits();
  const auto biased = (x.bits() + (one - Vec<T>(0.75).bits())) >> F::kFractionBits;
  const Vec<T> mantissa = Vec<T>::from_bits(x.bits() + one - (biased << F::kFractionBits));
  const Vec<T> exponent = Vec<T>::from_bits(biased | Vec<T>(F::kRounder).bits());
  return {exponent - (F::kRounder + F::kBias), mantissa - 1};
}

#endif

template <class Half>
Pair<Half> times_power_of_two(Pair<Half> x, Pair<Half> n) {
  return {times_power_of_two(x.low, n.low), times_power_of_two(x.high, n.high)};
}

template <bool kMayBeSubnormal, class Half>
Decomposed<Pair<Half>> decompose(Pair<Half> x) {
  const Decomposed<Half> low = decompose<kMayBeSubnormal>(x.low);
  const Decomposed<Half> high = decompose<kMayBeSubnormal>(x.high);
  return {{low.exponent, high.exponent}, {low.fraction, high.fraction}};
}

/// x + x² (c₀ + c₁ x + ...)
template <Lanes Number, class... Coefficients>
Number series(Number x, Coefficients... c) {
  return formula::polynomial(x, c...) * (x * x) + x;
}

/// exp(x) - 1 for |x| <= log(2)/2: a minimax fit for floats, and Taylor's series for doubles.
template <Lanes Number>
Number small_expm1(Number x) {
  if constexpr (formula::SinglePrecision<Number>) {
    return series(x, 0.499999982, 0.166665435, 0.0416672004, 0.00836653815, 0.00138825198);
  } else {
    return series(x, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
                  1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
  }
}

template <class Number>
struct Exponential {
  Number value;
  Number minus_one;
};

template <Lanes Number>
Exponential<Number> exponential(Number x) {
  using F = Format<typename Number::Scalar>;
  // The high part of log 2 has so few bits that n times it is exact.
  constexpr double kLog2High = 0.693359375;  // NOLINT(modernize-use-std-numbers)
  constexpr double kLog2Low = -2.121944400546905827679e-4;
  x = formula::within(x, (F::kBias + F::kFractionBits + 4) * std::numbers::ln2);

  const Number n = (x * std::numbers::log2e + F::kRounder) - F::kRounder;
  const Number rest = small_expm1(x - n * kLog2High - n * kLog2Low);
  const Number value = times_power_of_two(rest + 1, n);
  return {value, where(n == 0, rest, value - 1)};
}

template <Lanes Number>
Number exp(Number x) {
  return exponential(x).value;
}

template <Lanes Number>
Number expm1(Number x) {
  return exponential(x).minus_one;
}

/// log(1 + f), for the fraction of a Decomposed.
template <Lanes Number>
Number small_log1p(Number f) {
  if constexpr (formula::SinglePrecision<Number>) {
    // A minimax fit. It is quicker than the division below.
    return series(f, -0.500001672, 0.33330707, -0.2497927, 0.20095342, -0.173371288, 0.141536194,
                  -0.0672037417);
  } else {
    // 2 atanh(z), with 2z = f - f z, so that the exact f carries most of the result.
    const Number z = f / (2 + f);
    return f - z * (f - 2 * (z * z) * formula::atanh_remainder(z * z));
  }
}

template <Lanes Number>
Number logarithm(Number x, Decomposed<Number> parts) {
  const Number finite = parts.exponent * std::numbers::ln2 + small_log1p(parts.fraction);
  return kDecomposesLimits ? finite : where(x < formula::kInfinity, finite, x);
}

/// For x > 0.
template <Lanes Number>
Number log(Number x) {
  return logarithm(x, decompose<true>(x));
}

/// For x > -1.
template <Lanes Number>
Number log1p(Number x) {
  Decomposed<Number> parts = decompose<false>(1 + x);
  parts.fraction = where(parts.exponent == 0, x, parts.fraction);
  return logarithm(x, parts);
}

#ifdef __AVX512F__
// These overload those of formula/math.h.
template <class Half>
Pair<Half> log_at_least(const Pair<Half>& x, double floor) {
  return at_least(log(x), floor);
}
template <class Half>
Pair<Half> log1p_at_least(const Pair<Half>& x, double floor) {
  return at_least(log1p(x), floor);
}
#endif

}  // namespace losskit::cpu::LOSSKIT_ISA
