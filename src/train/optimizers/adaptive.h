#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "train/optimizers/adaptive_rate.h"
#include "train/optimizers/full_batch.h"

namespace losskit::train {

/// Gradient descent that takes back a step which does not lower the loss.
class AdaptiveDescent final : public FullBatchOptimizer {
 public:
  AdaptiveDescent(Objective& objective, std::vector<double> start)
      : FullBatchOptimizer(objective, std::move(start)),
        rate_(std::sqrt(dot(current().gradient, current().gradient))) {}

  bool step() override {
    const bool fell =
        rate_.update(current().value, try_step(current().gradient, -rate_.get()).value);
    if (fell) {
      accept();
    }
    return fell;
  }

 private:
  AdaptiveRate rate_;
};

}  // namespace losskit::train
