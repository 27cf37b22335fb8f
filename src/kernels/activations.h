// Activations and their slopes, for any number type.
#pragma once

#include <numbers>

#include "kernels/masking.h"
#include "losskit/formula/math.h"
#include "losskit/network.h"

namespace losskit {

template <class T>
struct Activated {
  T value;
  T slope;
};

/// Within 4e-7 of the true value, relatively, and never beyond ±1. The coefficients are the minimax
/// rational fit of tanh(x)/x in x² for |x| <= 8.
template <class T>
LOSSKIT_HOST_DEVICE Activated<T> tanh_unit(T x) {
  x = formula::within(x, 8.0);
  const T u = x * x;
  const T above =
      1 + u * (0.134467949 + u * (0.00357431287 + u * (2.19391168e-05 + u * 1.52924505e-08)));
  const T below =
      1 + u * (0.467801242 + u * (0.0261748021 + u * (0.000341571787 + u * 8.54769012e-07)));
  const T value = x * above / below;
  return {value, 1 - value * value};
}

template <class T>
LOSSKIT_HOST_DEVICE Activated<T> sigmoid_unit(T x) {
  const T value = 1 / (1 + exp(-x));
  return {value, value * (1 - value)};
}

template <class T>
LOSSKIT_HOST_DEVICE Activated<T> relu_unit(T x) {
  return {formula::at_least(x, 0), where(x > 0, T(1), 0)};
}

/// x Φ(x), with Φ within 1e-7 by formula 26.2.17 of Abramowitz and Stegun.
template <class T>
LOSSKIT_HOST_DEVICE Activated<T> gelu_unit(T x) {
  const T density = exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  const T t = 1 / (1 + 0.2316419 * abs(x));
  const T tail =
      density * t *
      (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const T cumulative = where(x > 0, 1 - tail, tail);
  return {x * cumulative, cumulative + x * density};
}

/// As accurate as the number type, which tanh_unit is only for floats.
template <class T>
LOSSKIT_HOST_DEVICE T precise_tanh(T x) {
  const T excess = expm1(2 * formula::within(x, 20));
  return excess / (excess + 2);
}

// From the gradient g in an output y to that in its logit. A zero gradient masks y, whatever it is.

/// `mean` is the sum of g y over the outputs.
template <class T>
LOSSKIT_HOST_DEVICE T back_through_softmax(T y, T g, T mean) {
  return masked_product(g - mean, y);
}

/// The slope is y(1 - y) for a sigmoid, and (1 + y)(1 - y) for tanh.
template <class T>
LOSSKIT_HOST_DEVICE T back_through_squashing(T y, T g, Output output) {
  return masked_product(g, (y + (output == Output::tanh ? 1 : 0)) * (1 - y));
}

}  // namespace losskit
