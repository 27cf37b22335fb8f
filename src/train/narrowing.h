#pragma once

#include <cmath>
#include <cstdint>

#include "losskit/api.h"

namespace losskit::train {

/// The τ to descend at each epoch. With τ < 0, rows whose s is well above |τ| have no gradient, and
/// an untrained network would fit a few rows and ignore the rest. If training starts there, τ
/// starts wide and narrows to its own value.
class Narrowing {
 public:
  /// Keeps τ as it is.
  LOSSKIT_HOST_DEVICE explicit Narrowing(double tau) : tau_(tau) {}

  /// For τ < 0. `initial_loss` is log_exp at that τ, which is a typical s.
  LOSSKIT_HOST_DEVICE Narrowing(double tau, double initial_loss, std::int64_t epochs) : tau_(tau) {
    if (initial_loss > kFlatBeyond * -tau) {
      widening_ = kWidth * initial_loss / -tau;
      epochs_ = epochs / 2 < kMostEpochs ? epochs / 2 : kMostEpochs;
    }
  }

  /// From this epoch on, τ has its own value.
  [[nodiscard]] LOSSKIT_HOST_DEVICE std::int64_t end() const { return epochs_; }

  /// It moves in stages, since each change costs a full-batch optimiser an evaluation.
  [[nodiscard]] LOSSKIT_HOST_DEVICE double tau_at(std::int64_t epoch) const {
    if (epoch >= epochs_) {
      return tau_;
    }
    const std::int64_t stages_left = kStages - kStages * epoch / epochs_;
    return tau_ * std::pow(widening_, static_cast<double>(stages_left) / kStages);
  }

 private:
  static constexpr double kFlatBeyond = 1.25;
  static constexpr double kWidth = 16;
  static constexpr std::int64_t kStages = 8;
  static constexpr std::int64_t kMostEpochs = 250;

  double tau_;
  double widening_ = 1;
  std::int64_t epochs_ = 0;
};

}  // namespace losskit::train
