#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Møller's exponential error.
///   term:   ½ exp(α(r² - β²))
///   -∂/∂y:  α exp(α(r² - β²)) r
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 24 and 27
///   alpha:  The steepness. Positive.
///   beta:   Zero or positive. It only scales the loss, and makes no dead zone.
struct Moller {
  static constexpr std::string_view name = "moller";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"alpha", Domain::positive, 1},
                                         Parameter{"beta", Domain::non_negative, 0}, kShifted};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& alpha, const T& beta,
                                                      bool shifted) {
    const T growth = exp(alpha * (r - beta) * (r + beta));
    // ρ(r) - ρ(0) = ρ(r)(1 - exp(-αr²)), in which no factor is 0 while another is infinite.
    const T value = shifted ? -0.5 * growth * expm1(-alpha * r * r) : 0.5 * growth;
    return {value, alpha * r * growth, alpha * growth};
  }

  /// The τ at which LogExp, with each element as a sample, has the same minimiser.
  static double log_exp_tau(double alpha, double /*beta*/, bool /*shifted*/) { return 1 / alpha; }
};

}  // namespace losskit::formula
