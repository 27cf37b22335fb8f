#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Absolute error.
///   term:   |r|
///   -∂/∂y:  sgn r, 0 at 0
///   source: Zahra, Essai and Abd Ellah, table 1
struct L1 {
  static constexpr std::string_view name = "l1";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr bool weight_has_pole = true;
  static constexpr auto parameters = kNoParameters;

  /// ω has no limit at 0, so |r| is floored.
  static constexpr double kSmallestResidual = 1e-6;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    const T size = abs(r);
    return {size, sign(r), 1 / at_least(size, kSmallestResidual)};
  }
};

}  // namespace losskit::formula
