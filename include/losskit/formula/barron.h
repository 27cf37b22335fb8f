#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// A family that spans the M-estimators. To train its parameters, use `barron_likelihood`.
///   term:   (b/α)(((r/scale)²/b + 1)^(α/2) - 1), b = |α-2|
///   -∂/∂y:  r ((r/scale)²/b + 1)^(α/2 - 1)/scale²
///   source: Barron (2019), eq. 1
///   alpha:  Any number or an infinity. 2 is L2, 1 Charbonnier's loss, 0 Cauchy's, -2 Geman and
///           McClure's, and -∞ Welsch's.
///   scale:  The residual at which the loss leaves the parabola. Positive.
struct Barron {
  static constexpr std::string_view name = "barron";
  static constexpr Family family = Family::residual;
  static constexpr std::array parameters{Parameter{"alpha", Domain::any, 1},
                                         Parameter{"scale", Domain::scale, 1}};

  /// With L = log(x²/b + 1) and z = αL/2, ρ = (b/α) expm1(z) = (bL/2) E(z), where E = expm1(z)/z.
  /// The second form passes smoothly through α = 0.
  template <class T>
  struct Parts {
    LOSSKIT_HOST_DEVICE Parts(const T& r, const T& given_alpha, const T& scale)
        : alpha(within(given_alpha, 1e17)),  // as good as infinite
          b(where(alpha == 2, 1, abs(alpha - 2))),
          x(r * (1 / scale)),
          logarithm(log1p_of_square(x * (1 / sqrt(b)))),
          z(times_logarithm(0.5 * alpha)),
          small_z(where(abs(z) < 0.01, z, 0)) {}

    /// 0 for a factor of 0, even if L is infinite.
    [[nodiscard]] LOSSKIT_HOST_DEVICE T times_logarithm(const T& factor) const {
      return factor * where(factor == 0, at_most(logarithm, 1e20), logarithm);
    }

    [[nodiscard]] LOSSKIT_HOST_DEVICE T value() const {
      const T series = SinglePrecision<T> ? polynomial(small_z, 1, 1.0 / 2, 1.0 / 6)
                                          : polynomial(small_z, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24,
                                                       1.0 / 120, 1.0 / 720, 1.0 / 5040);
      const T general = where((abs(alpha) < 0.1) & (z == small_z), 0.5 * b * logarithm * series,
                              b / where(alpha == 0, 1, alpha) * expm1(z));
      // With a large b, x²/b underflows before x² does.
      return where((alpha == 2) | ((b > 8) & (abs(x) < 1e-8)), 0.5 * x * x, general);
    }

    T alpha, b, x, logarithm, z, small_z;
  };

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& alpha, const T& scale) {
    const Parts<T> parts(r, alpha, scale);
    const T weight = exp(parts.times_logarithm(0.5 * parts.alpha - 1)) * (1 / (scale * scale));
    return {parts.value(), influence_of(weight, r), weight};
  }

  /// ∂ρ/∂α, taken as 0 at α = 2, where it is infinite.
  template <class T>
  LOSSKIT_HOST_DEVICE static T derivative(Index<0> /*alpha*/, const T& r, const T& alpha,
                                          const T& scale) {
    const Parts<T> p(r, alpha, scale);
    const T growth = exp(p.z);
    const T safe_z = where(p.z == p.small_z, 1, p.z);
    const T slope_of_e =
        where(p.z == p.small_z,
              polynomial(p.small_z, 1.0 / 2, 1.0 / 3, 1.0 / 8, 1.0 / 30, 1.0 / 144, 1.0 / 840),
              (growth - expm1(p.z) / safe_z) / safe_z);
    const T through_b = p.value() / p.b + 0.5 * growth * expm1(-p.logarithm);
    const T sum = where(alpha > 2, through_b, -through_b) +
                  0.25 * p.b * p.logarithm * p.logarithm * slope_of_e;
    return where((alpha == 2) | (alpha != p.alpha), 0, sum);
  }

  template <class T>
  LOSSKIT_HOST_DEVICE static T derivative(Index<1> /*scale*/, const T& r, const T& alpha,
                                          const T& scale) {
    return influence_of(evaluate(r, alpha, scale).influence, r) * (-1 / scale);
  }
};

}  // namespace losskit::formula
