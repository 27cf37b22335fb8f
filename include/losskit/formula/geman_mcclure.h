#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Bounded: a gross outlier has no influence.
///   term:   (r²/2)/(1 + (r/c)²)
///   -∂/∂y:  r/(1 + (r/c)²)²
///   source: Zahra, Essai and Abd Ellah, table 1, at ``c=1``
///   c:      The residual at which the loss leaves the parabola. Positive.
struct GemanMcClure {
  static constexpr std::string_view name = "geman_mcclure";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    const T u = r * (1 / c);
    const T q = 1 / (1 + u * u);
    // Once u² overflows q is 0, and r q must be 0 too, even for infinite r.
    const T finite = where(q == 0, 0, r);
    const T value = where(q < 1e-18, 0.5 * c * c, 0.5 * finite * (finite * q));
    return {value, finite * q * q, q * q};
  }
};

}  // namespace losskit::formula
