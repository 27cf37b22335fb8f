#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/full_batch.h"

namespace losskit::optim {
namespace {

constexpr double kEasing = 1.0 / 3;
constexpr double kTightening = 2;
constexpr double kLeastDamping = 1e-12;
constexpr double kMostDamping = 1e8;

/// Damped Gauss-Newton steps. The objective's weights ω carry the method over to an M-estimator.
class LevenbergMarquardt final : public FullBatchOptimizer {
 public:
  LevenbergMarquardt(Objective& objective, std::vector<double> start);
  bool step() override;

 private:
  /// Solves (curvature + damping I) direction = gradient. False if rounding left it indefinite.
  bool solve(double damping);

  LeastSquares& objective_;
  std::vector<double> direction_;
  std::vector<double> curvature_;
  std::vector<double> cholesky_;
  double relative_damping_ = 1;  // of the mean diagonal entry, so that the loss's scale is moot
};

LevenbergMarquardt::LevenbergMarquardt(Objective& objective, std::vector<double> start)
    : FullBatchOptimizer(objective, std::move(start)),
      objective_(dynamic_cast<LeastSquares&>(objective)),
      direction_(current().parameters.size()),
      curvature_(direction_.size() * direction_.size()),
      cholesky_(curvature_.size()) {}

bool LevenbergMarquardt::solve(double damping) {
  const std::size_t size = direction_.size();
  const auto row = [&](std::size_t i) { return std::span(cholesky_).subspan(i * size, size); };
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      row(i)[j] = (curvature_[i * size + j] - dot(row(i).first(j), row(j))) / row(j)[j];
    }
    const double pivot = curvature_[i * size + i] + damping - dot(row(i).first(i), row(i));
    if (!(pivot > 0)) {
      return false;
    }
    row(i)[i] = std::sqrt(pivot);
    direction_[i] = (current().gradient[i] - dot(row(i).first(i), direction_)) / row(i)[i];
  }
  for (std::size_t i = size; i-- > 0;) {
    direction_[i] /= row(i)[i];
    for (std::size_t j = 0; j < i; ++j) {
      direction_[j] -= row(i)[j] * direction_[i];
    }
  }
  return true;
}

bool LevenbergMarquardt::step() {
  if (stalled_) {
    return false;
  }
  objective_.curvature(current().parameters, curvature_);
  const std::size_t size = direction_.size();
  double mean_diagonal = 0;
  for (std::size_t i = 0; i < size; ++i) {
    mean_diagonal += curvature_[i * size + i] / static_cast<double>(size);
  }
  while (relative_damping_ < kMostDamping) {
    if (solve(relative_damping_ * mean_diagonal) &&
        try_step(direction_, -1).value < current().value) {
      accept();
      relative_damping_ = std::max(relative_damping_ * kEasing, kLeastDamping);
      return true;
    }
    relative_damping_ *= kTightening;
  }
  stalled_ = true;
  relative_damping_ = 1;  // for when the objective changes
  return false;
}

}  // namespace

std::unique_ptr<FullBatchOptimizer> make_levenberg_marquardt(Objective& objective,
                                                             std::vector<double> start) {
  return std::make_unique<LevenbergMarquardt>(objective, std::move(start));
}

}  // namespace losskit::optim
