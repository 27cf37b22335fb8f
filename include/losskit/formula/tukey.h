#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// The biweight: a residual beyond c has no influence at all.
///   term:   (c²/6)(1 - (1 - (r/c)²)³) up to c, then c²/6
///   -∂/∂y:  r (1 - (r/c)²)² up to c, then 0
///   source: Beaton and Tukey (1974)
///   c:      The residual at which the loss leaves the parabola. Positive.
struct Tukey {
  static constexpr std::string_view name = "tukey";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 4.6851}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    // Both differences are factored, so that neither cancels.
    const T capped = within(r, c);
    const T w = (c - capped) * (c + capped) * (1 / (c * c));
    return {capped * capped * (1.0 / 6) * (1 + w + w * w), capped * (w * w), w * w};
  }
};

}  // namespace losskit::formula
