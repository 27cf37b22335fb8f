#pragma once

#include <cmath>

#include "losskit/formula/formula.h"

namespace losskit::formula {

LOSSKIT_HOST_DEVICE inline bool is_within(Domain domain, double value) {
  // Formulas square their parameters, and the squares must fit a float.
  constexpr double kSmallestMagnitude = 1e-18;
  constexpr double kLargestMagnitude = 1e18;
  constexpr double kLargestEven = 1024;
  const bool in_range =
      std::abs(value) >= kSmallestMagnitude && std::abs(value) <= kLargestMagnitude;
  switch (domain) {
    case Domain::any:
      return !std::isnan(value);
    case Domain::scale:
    case Domain::positive:
      return in_range && value > 0;
    case Domain::non_negative:
      return value >= 0 && value <= kLargestMagnitude;
    case Domain::non_zero:
      return in_range;
    case Domain::fraction:
      return in_range && value > 0 && value < 1;
    case Domain::even:
      return value >= 2 && value <= kLargestEven && 2 * std::floor(value / 2) == value;
    case Domain::flag:
      break;
  }
  return value == 0 || value == 1;
}

}  // namespace losskit::formula
