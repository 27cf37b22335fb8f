#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Squared error. Silva et al., eq. 1 (with reduction "batchmean"), 13 and 16.
///   ρ = r²     ψ = 2r     ω = 2
struct Mse {
  static constexpr std::string_view name = "mse";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    return {r * r, 2 * r, full_like(r, 2)};
  }
};

}  // namespace losskit::formula
