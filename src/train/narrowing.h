#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace losskit::train {

/// The τ to descend at each epoch. With τ < 0, rows whose s is well above |τ| have no gradient, and
/// an untrained network would fit a few rows and ignore the rest. If training starts there, τ
/// starts wide and reaches its own value halfway through.
class Narrowing {
 public:
  /// `initial_loss` is log_exp at `tau`, which is a typical s.
  Narrowing(double tau, double initial_loss, std::int64_t epochs)
      : tau_(tau),
        widening_(initial_loss > -tau ? kWidth * initial_loss / -tau : 1),
        epochs_(epochs) {}

  /// It moves in stages, since each change costs a full-batch optimiser an evaluation.
  [[nodiscard]] double tau_at(std::int64_t epoch) const {
    const double progress = static_cast<double>(epoch) / static_cast<double>(epochs_);
    return tau_ *
           std::pow(widening_, std::max(0.0, 1 - std::floor(2 * kStages * progress) / kStages));
  }

 private:
  static constexpr double kWidth = 16;
  static constexpr double kStages = 8;

  double tau_;
  double widening_;
  std::int64_t epochs_;
};

}  // namespace losskit::train
