#pragma once

#include <cstdint>
#include <vector>

#include "train/optimizers/full_batch.h"

namespace losskit::train {

/// Damped Gauss-Newton steps. The objective's weights ω carry the method over to an M-estimator.
class LevenbergMarquardt final : public FullBatchOptimizer {
 public:
  /// A step costs the cube of the number of parameters.
  static constexpr std::int64_t kMostParameters = 2000;

  LevenbergMarquardt(LeastSquaresObjective& objective, std::vector<double> start);
  bool step() override;

 private:
  /// Solves (curvature + damping I) direction = gradient. False if rounding left it indefinite.
  bool solve(double damping);

  LeastSquaresObjective& objective_;
  std::vector<double> direction_;
  std::vector<double> curvature_;
  std::vector<double> cholesky_;
  double relative_damping_ = 1;  // of the mean diagonal entry, so that the loss's scale is moot
};

}  // namespace losskit::train
