#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Logarithmic growth: a residual's influence falls beyond c.
///   term:   (c²/2) log(1 + (r/c)²)
///   -∂/∂y:  r/(1 + (r/c)²)
///   source: Zahra, Essai and Abd Ellah, table 1
///   c:      The residual at which the loss leaves the parabola. Positive.
struct Cauchy {
  static constexpr std::string_view name = "cauchy";
  static constexpr Family family = Family::residual;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 2.3849}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    const T u = r * (1 / c);
    // Where u² would soon overflow, take ρ = c² log|u| and ψ = c/u.
    const auto huge = abs(u) > kHuge;
    const T factor = where(huge, within(r, c), r);
    const T x = factor * (1 / c) * u;
    const T logarithm = log1p(x);
    const T logarithmic = 0.5 * c * c * (logarithm + where(huge, logarithm, 0));
    // With a large c, u² underflows before r² does.
    const T value = where((c > 8) & (x < 1e-18), 0.5 * r * r, logarithmic);
    return {value, factor / (1 + x), 1 / (1 + u * u)};
  }
};

}  // namespace losskit::formula
