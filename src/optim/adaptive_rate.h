#pragma once

#include <cmath>

#include "losskit/formula/math.h"

namespace losskit::optim {

/// The rate of Silva et al. The factors are those of Marques de Sá et al., Minimum Error Entropy
/// Classification (2013), eq. 6.9.
class AdaptiveRate {
 public:
  /// A first step of fixed length makes the descent independent of the loss's scale.
  LOSSKIT_HOST_DEVICE explicit AdaptiveRate(double gradient_norm)
      : rate_(gradient_norm > 0 ? kFirstStep / gradient_norm : kFirstStep) {}

  [[nodiscard]] LOSSKIT_HOST_DEVICE double get() const { return rate_; }

  /// Returns whether to keep the step that led from one value to the other.
  LOSSKIT_HOST_DEVICE bool update(double before, double after) {
    // An equal value counts as a fall, or a rate too small to move a float could never recover.
    const bool fell = after <= before && std::isfinite(after);
    rate_ = formula::at_most(fell ? rate_ * kGrowth : rate_ * kShrinkage, kLargestRate);
    return fell;
  }

 private:
  static constexpr double kFirstStep = 0.05;
  static constexpr double kGrowth = 1.2;
  static constexpr double kShrinkage = 0.2;
  static constexpr double kLargestRate = 1e100;  // a zero gradient would let it reach infinity

  double rate_;
};

}  // namespace losskit::optim
