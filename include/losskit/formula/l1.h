#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Absolute error. Zahra et al., table 1.
///   ρ = |r|     ψ = sgn r, 0 at 0     ω = 1/|r|
struct L1 {
  static constexpr std::string_view name = "l1";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr auto parameters = kNoParameters;

  /// ω has no limit at 0, so |r| is floored.
  static constexpr double kSmallestResidual = 1e-6;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    const T size = abs(r);
    const T sign = where(r > 0, 1, where(r < 0, -1, 0 * r));  // 0 * r keeps NaN
    return {size, sign, 1 / at_least(size, kSmallestResidual)};
  }
};

}  // namespace losskit::formula
