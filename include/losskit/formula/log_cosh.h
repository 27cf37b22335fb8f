#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Quadratic near zero and linear far from it.
///   term:   log cosh r
///   -∂/∂y:  tanh r
///   source: as optax's ``log_cosh``
struct LogCosh {
  static constexpr std::string_view name = "log_cosh";
  static constexpr Family family = Family::residual;
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r) {
    // Mirrored, so that opposite residuals round alike. Past 20 the slope is 1 to rounding error.
    const T size = magnitude(r);
    const T capped = at_most(size, 20.0);
    // cosh r - 1 and sinh r through expm1, since they cancel near 0.
    const T excess = expm1(capped);
    const T cosh_minus_one = 0.5 * excess * (excess / (1 + excess));
    const T value = log1p(cosh_minus_one) + (size - capped);
    const T slope = (excess - cosh_minus_one) / (1 + cosh_minus_one);
    const auto tiny = size < 1e-9;
    return {value, with_sign_of(r, slope), where(tiny, 1, slope / where(tiny, 1, size))};
  }
};

}  // namespace losskit::formula
