#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Bounded, with a Gaussian weight.
///   term:   (c²/2)(1 - exp(-(r/c)²))
///   -∂/∂y:  r exp(-(r/c)²)
///   source: Dennis and Welsch (1978)
///   c:      The residual at which the loss leaves the parabola. Positive.
struct Welsch {
  static constexpr std::string_view name = "welsch";
  static constexpr Family family = Family::residual;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 2.9846}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    // At 30 c the weight has underflowed; the cap avoids 0 × ∞.
    const T capped = within(r, 30 * c);
    const T u = capped * (1 / c);
    const T exponent = -u * u;
    const T weight = exp(exponent);
    // With a large c, u² underflows before r² does.
    const T value =
        where((c > 8) & (exponent > -1e-18), 0.5 * capped * capped, -0.5 * c * c * expm1(exponent));
    return {value, capped * weight, weight};
  }
};

}  // namespace losskit::formula
