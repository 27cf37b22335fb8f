#pragma once

#include "losskit/formula/exp.h"
#include "losskit/formula/formula.h"

namespace losskit::formula {

/// Zero-error density, negated because the paper maximises it.
///   term:   -h² exp(-s/2h²)
///   -∂/∂y:  exp(-s/2h²) r
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 12, 15 and 18
///   h:      The width of the kernel. Positive. ``s`` grows with the number of outputs, so ``h²``
///           must too.
///
/// It is half of E_Exp at τ = -2h².
struct Zedm {
  static constexpr std::string_view name = "zedm";
  static constexpr Family family = Family::squared_norm;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"h", Domain::positive, 2}, kShifted};

  template <class T>
  LOSSKIT_HOST_DEVICE static NormTerm<T> evaluate(const T& s, const T& h, bool shifted) {
    const NormTerm<T> doubled = Exp::evaluate<T>(s, -2 * h * h, shifted);
    return {0.5 * doubled.value, 0.5 * doubled.weight};
  }

  /// The τ at which LogExp has the same minimiser.
  static double log_exp_tau(double h, bool /*shifted*/) { return -2 * h * h; }
};

}  // namespace losskit::formula
