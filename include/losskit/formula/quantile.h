#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/l1.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// The pinball loss, whose minimiser is a quantile of the targets.
///   term:   max(q r, (q - 1) r)
///   -∂/∂y:  q above 0, q - 1 below, 0 at 0
///   source: Koenker and Bassett (1978)
///   q:      The share of the targets that should lie below the input. Between 0 and 1.
struct Quantile {
  static constexpr std::string_view name = "quantile";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr bool weight_has_pole = true;
  static constexpr std::array parameters{Parameter{"q", Domain::fraction, 0.5}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& q) {
    const T slope = where(r < 0, 1 - q, q);
    const ResidualTerm<T> absolute = L1::evaluate(r);
    return {slope * absolute.value, slope * absolute.influence, slope * absolute.weight};
  }
};

}  // namespace losskit::formula
