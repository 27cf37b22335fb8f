#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Squared error.
///   term:   r²
///   -∂/∂y:  2r
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 1 (with ``"batchmean"``), 13 and 16
struct Mse {
  static constexpr std::string_view name = "mse";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr bool is_least_squares = true;
  static constexpr TorchLoss torch_loss{TorchLoss::Op::mse};
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    return {r * r, 2 * r, full_like(r, 2)};
  }
};

}  // namespace losskit::formula
