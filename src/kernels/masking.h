// A zero weight or incoming gradient hides its term, even a NaN. For any number type.
#pragma once

#include "losskit/formula/math.h"

namespace losskit {

/// factor × x, in which a zero factor masks whatever x is.
template <class Number>
LOSSKIT_HOST_DEVICE Number masked_product(Number factor, Number x) {
  return where(factor == 0, 0, factor * x);
}

/// A masked term still gives its weight a gradient, unless it is not finite.
template <class Number>
LOSSKIT_HOST_DEVICE Number weight_gradient(Number weight, Number upstream, Number term,
                                           Number baseline) {
  const auto matters = (weight != 0) | (abs(term) < formula::kInfinity);
  return where(matters, masked_product(upstream, term - baseline), 0);
}

}  // namespace losskit
