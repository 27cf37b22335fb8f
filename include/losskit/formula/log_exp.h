#pragma once

#include "losskit/formula/exp.h"
#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// The minimiser and gradient direction of E_Exp, without its overflow.
///   term:   τ log mean exp(s/τ)
///   -∂/∂y:  2 exp(s/τ) r / Σ exp(s/τ)
///   source: the logarithm of Silva, Marques de Sá and Alexandre (2008), eq. 25
///   tau:    Non-zero. τ < 0 plays down badly fitted samples and so resists label noise; τ > 0
///           stresses them. ``s`` grows with the number of tanh or sigmoid outputs, so τ must too.
///
/// Drivers subtract an offset m from every s and take two weighted means: that of the term τ
/// expm1((s - m)/τ), and that of exp((s - m)/τ), which is ω/2 and is called the mass. The gradient
/// is that of the mean term, divided by the mean mass.
struct LogExp {
  static constexpr std::string_view name = "log_exp";
  static constexpr Family family = Family::log_mean;
  static constexpr std::array parameters{Parameter{"tau", Domain::non_zero}};

  template <class T>
  LOSSKIT_HOST_DEVICE static NormTerm<T> evaluate(const T& s_minus_offset, const T& tau) {
    return Exp::evaluate(s_minus_offset, tau, /*shifted=*/true);
  }

  /// The s with the largest exponent, or 0 while that exponent is harmless: a needless offset
  /// would cancel against the logarithm.
  template <class T>
  LOSSKIT_HOST_DEVICE static T offset(const T& smallest_s, const T& largest_s, const T& tau) {
    const T peak = where(tau > 0, largest_s, smallest_s);
    return where((abs(peak) > 20 * abs(tau)) & (abs(peak) < kInfinity), peak, 0);
  }

  /// Near a mass of 1 only the term holds the digits; near 0 only the mass does.
  template <class T>
  LOSSKIT_HOST_DEVICE static T pool(const T& mean_term, const T& mean_mass, const T& offset,
                                    const T& tau) {
    const auto small = mean_mass < 0.5;
    return offset + tau * where(small, log(mean_mass), log1p(where(small, 0, mean_term / tau)));
  }

  static double log_exp_tau(double tau) { return tau; }
};

}  // namespace losskit::formula
