#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// E_Exp, which spans Z-EDM (τ < 0), MSE (large ``abs(τ)``) and cross-entropy (τ > 0).
///   term:   τ exp(s/τ)
///   -∂/∂y:  2 exp(s/τ) r
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 25 and 26
///   tau:    Non-zero. τ < 0 plays down badly fitted samples and so resists label noise; τ > 0
///           stresses them. ``s`` grows with the number of tanh or sigmoid outputs, so τ must too.
struct Exp {
  static constexpr std::string_view name = "exp";
  static constexpr Family family = Family::squared_norm;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"tau", Domain::non_zero}, kShifted};

  template <class T>
  LOSSKIT_HOST_DEVICE static NormTerm<T> evaluate(const T& s, const T& tau, bool shifted) {
    const T exponent = s / tau;
    const T growth = exp(exponent);
    return {tau * (shifted ? expm1(exponent) : growth), 2 * growth};
  }

  /// The τ at which LogExp has the same minimiser.
  static double log_exp_tau(double tau, bool /*shifted*/) { return tau; }
};

}  // namespace losskit::formula
