#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// A smooth, convex passage from quadratic to linear.
///   term:   c²(|r|/c - log(1 + |r|/c))
///   -∂/∂y:  r/(1 + |r|/c)
///   source: Zahra, Essai and Abd Ellah, table 1
///   c:      The residual at which the loss leaves the parabola. Positive.
struct Fair {
  static constexpr std::string_view name = "fair";
  static constexpr Family family = Family::residual;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 1.3998}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    // Past 1e18 c, ψ has reached ±c and the logarithm is lost in rounding; the cap avoids ∞/∞.
    const T capped = within(r, 1e18 * c);
    const T a = abs(capped) * (1 / c);
    const T far = c * (abs(r) - c * log1p(a));

    // Below a = 1/2 that difference cancels. There, log(1 + a) = 2 atanh(z), z = a/(2 + a), and
    // the first term of the series is subtracted exactly: a - 2z = a z.
    const T z = a / (2 + a);
    const T z_squared = z * z;
    const T near = c * z * (c * (a - 2 * z_squared * atanh_remainder(z_squared)));

    return {where(a < 0.5, near, far), capped / (1 + a), 1 / (1 + abs(r) * (1 / c))};
  }
};

}  // namespace losskit::formula
