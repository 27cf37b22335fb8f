#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// A smooth L1, also called pseudo-Huber.
///   term:   c²(√(1 + (r/c)²) - 1)
///   -∂/∂y:  r/√(1 + (r/c)²)
///   source: Charbonnier et al. (1994)
///   c:      The residual at which the loss leaves the parabola. Positive.
///
/// It is also called pseudo-Huber.
struct Charbonnier {
  static constexpr std::string_view name = "charbonnier";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    // Past 1e17 c the loss is c|r| to rounding error, and the square would soon overflow.
    const T capped = within(r, 1e17 * c);
    const T u = capped * (1 / c);
    const T h = sqrt(1 + u * u);
    // h - 1 = u²/(1 + h), which does not cancel.
    return {r * (capped / (1 + h)), capped / h, 1 / at_least(h, abs(r) * (1 / c))};
  }
};

}  // namespace losskit::formula
