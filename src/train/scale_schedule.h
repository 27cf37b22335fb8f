// How an M-estimator's scale follows the residuals: the part that a GPU runs too.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "losskit/formula/evaluate.h"

namespace losskit::train {

/// Takes the robust deviation of residuals in standardised units, about 0.
LOSSKIT_HOST_DEVICE inline double usable_deviation(double deviation) {
  // On data with no noise the scale would shrink until all that is hard to fit counts as an
  // outlier.
  constexpr double kSmallest = 0.02;
  return std::isfinite(deviation) ? formula::at_least(deviation, kSmallest) : 1;
}

LOSSKIT_HOST_DEVICE inline double rescaled(double scale, double factor) {
  return formula::at_most(formula::at_least(scale * factor, 1e-18), 1e18);
}

struct ScaleSchedule {
  bool follows = false;
  std::size_t place = 0;  // of the scale among the loss's parameters
  std::int64_t period = 1;
  /// From this epoch on, the loss is no wider than was asked for.
  std::int64_t end = 0;

  [[nodiscard]] LOSSKIT_HOST_DEVICE bool is_due(std::int64_t epochs_done) const {
    return follows && epochs_done % period == 0;
  }

  [[nodiscard]] LOSSKIT_HOST_DEVICE formula::Values values_after(std::int64_t epochs_done,
                                                                 formula::Values values,
                                                                 double deviation) const {
    constexpr double kWidest = 3;
    const double left =
        epochs_done < end ? 1 - static_cast<double>(epochs_done) / static_cast<double>(end) : 0;
    values[place] = rescaled(values[place], deviation * std::pow(kWidest, left));
    return values;
  }
};

}  // namespace losskit::train
