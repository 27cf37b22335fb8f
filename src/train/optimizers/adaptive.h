#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "train/optimizers/full_batch.h"

namespace losskit::train {

/// Gradient descent with the adaptive rate of Silva et al. The factors are those of Marques de Sá
/// et al., Minimum Error Entropy Classification (2013), eq. 6.9.
class AdaptiveDescent final : public FullBatchOptimizer {
 public:
  AdaptiveDescent(Objective& objective, std::vector<double> start)
      : FullBatchOptimizer(objective, std::move(start)) {
    // A first step of fixed length makes the descent independent of the loss's scale.
    const double norm = std::sqrt(dot(current().gradient, current().gradient));
    rate_ = norm > 0 ? kFirstStep / norm : kFirstStep;
  }

  bool step() override {
    // An equal value counts as a fall, or a rate too small to move a float could never recover.
    const double value = try_step(current().gradient, -rate_).value;
    const bool fell = value <= current().value && std::isfinite(value);
    if (fell) {
      accept();
    }
    rate_ = std::min(rate_ * (fell ? kGrowth : kShrinkage), kLargestRate);
    return fell;
  }

 private:
  static constexpr double kFirstStep = 0.05;
  static constexpr double kGrowth = 1.2;
  static constexpr double kShrinkage = 0.2;
  static constexpr double kLargestRate = 1e100;  // a zero gradient would let it reach infinity

  double rate_;
};

}  // namespace losskit::train
