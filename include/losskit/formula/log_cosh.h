#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Quadratic near zero and linear far from it, with no parameter.
///   ρ = log cosh r     ψ = tanh r     ω = (tanh r)/r
struct LogCosh {
  static constexpr std::string_view name = "log_cosh";
  static constexpr Family family = Family::residual;
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    // Mirrored, so that opposite residuals round alike. Past 20 the slope is 1 to rounding error.
    const T size = where(r < 0, -r, r);
    const T capped = at_most(size, 20.0);
    // cosh r - 1 and sinh r through expm1, since they cancel near 0.
    const T growth = exp(capped);
    const T excess = expm1(capped);
    const T shared = excess / (2 * growth);
    const T cosh_minus_one = shared * excess;
    const T slope = shared * (growth + 1) / (1 + cosh_minus_one);
    const auto tiny = size < 1e-9;
    return {log1p(cosh_minus_one) + (size - capped), where(r < 0, -slope, slope),
            where(tiny, 1, slope / where(tiny, 1, size))};
  }
};

}  // namespace losskit::formula
