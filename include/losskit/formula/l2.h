#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Half the squared error.
///   term:   r²/2
///   -∂/∂y:  r
///   source: Zahra, Essai and Abd Ellah, table 1
struct L2 {
  static constexpr std::string_view name = "l2";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr bool is_least_squares = true;
  static constexpr TorchLoss torch_loss{TorchLoss::Op::mse, 0.5};
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    return {0.5 * r * r, r, full_like(r, 1)};
  }
};

}  // namespace losskit::formula
