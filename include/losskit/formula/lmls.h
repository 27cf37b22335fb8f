#pragma once

#include <numbers>

#include "losskit/formula/cauchy.h"
#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Least mean log squares.
///   term:   log(1 + r²/2)
///   -∂/∂y:  r/(1 + r²/2)
///   source: Zahra, Essai and Abd Ellah, table 1
///
/// It is Cauchy's loss at c = √2.
struct Lmls {
  static constexpr std::string_view name = "lmls";
  static constexpr Family family = Family::residual;
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    return Cauchy::evaluate(r, full_like(r, std::numbers::sqrt2));
  }
};

}  // namespace losskit::formula
