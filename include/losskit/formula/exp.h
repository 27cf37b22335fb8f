#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// E_Exp. Silva et al., eq. 25 and 26.
///   ρ = τ exp(s/τ)     ψ = 2 exp(s/τ) r
/// τ < 0 plays down badly fitted samples, as Z-EDM does; τ > 0 stresses them, as cross-entropy
/// does; a large |τ| gives the squared error.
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
