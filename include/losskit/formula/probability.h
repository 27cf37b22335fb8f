// The clamps that keep both cross-entropies finite at probability 0. They are those of torch's
// binary_cross_entropy.
#pragma once

#include "losskit/formula/math.h"

namespace losskit::formula {

inline constexpr double kLowestLog = -100;
inline constexpr double kSmallestDenominator = 1e-12;

template <class T>
auto is_outside_unit_interval(const T& x) {
  return (x < 0) | (x > 1);
}

/// max(log p, -100)
template <class T>
T clamped_log(const T& p) {
  const auto zero = p == 0;
  return where(zero, kLowestLog, at_least(log(where(zero, 1, p)), kLowestLog));
}

/// max(log(1 - p), -100). Below 1, rounding keeps the logarithm above the clamp.
template <class T>
T clamped_log_complement(const T& p) {
  const auto one = p == 1;
  return where(one, kLowestLog, log1p(where(one, 0, -p)));
}

}  // namespace losskit::formula
