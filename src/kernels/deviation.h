#pragma once

#include "losskit/api.h"

namespace losskit {

/// These turn a median and a mean absolute deviation into a Gaussian's standard deviation.
inline constexpr double kPerMedianDeviation = 1.4826;
inline constexpr double kPerMeanDeviation = 1.2533;

/// The mean stands in for a median of 0, and 1 for a mean of 0.
template <class Mean>
LOSSKIT_HOST_DEVICE double scale_from_deviations(double median, Mean take_mean) {
  if (median > 0) {
    return kPerMedianDeviation * median;
  }
  const double mean = take_mean();
  return mean > 0 ? kPerMeanDeviation * mean : 1;
}

}  // namespace losskit
