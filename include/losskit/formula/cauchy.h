#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Logarithmic growth: a residual's influence falls beyond c. Zahra et al., table 1. With u = r/c:
///   ρ = (c²/2) log(1 + u²)     ψ = r/(1 + u²)     ω = 1/(1 + u²)
struct Cauchy {
  static constexpr std::string_view name = "cauchy";
  static constexpr Family family = Family::residual;
  static constexpr std::array parameters{Parameter{"c", Domain::scale, 2.3849}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& c) {
    const T u = r * (1 / c);
    // Past 1e9, 1 + u² rounds to u², which soon overflows: take ρ = c² log|u| and ψ = c/u.
    const auto huge = abs(u) > 1e9;
    const T x = where(huge, abs(u) - 1, u * u);
    const T logarithmic = where(huge, c * c, 0.5 * c * c) * log1p(x);
    // With a large c, u² underflows before r² does.
    const T value = where(x < 1e-18, 0.5 * r * r, logarithmic);
    return {value, where(huge, within(r, c), r) / (1 + x), 1 / (1 + u * u)};
  }
};

}  // namespace losskit::formula
