#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/full_batch.h"

namespace losskit::optim {
namespace {

constexpr std::size_t kMemory = 20;
constexpr int kMostTrials = 20;
constexpr double kFirstStep = 0.5;
constexpr double kSufficientDecrease = 1e-4;
constexpr double kSufficientFlattening = 0.9;

/// Limited-memory BFGS. Its line search bisects to the weak Wolfe conditions, which also works at
/// the kinks of L1 and ReLU.
class Lbfgs final : public FullBatchOptimizer {
 public:
  Lbfgs(Objective& objective, std::vector<double> start);
  bool step() override;

 private:
  struct Change {
    std::vector<double> parameters;
    std::vector<double> gradient;
    double curvature = 0;
    double coefficient = 0;
  };

  void choose_direction();
  void remember(const Point& next);

  std::vector<double> direction_;
  std::vector<Change> changes_;  // the newest first
  std::size_t remembered_ = 0;
};

Lbfgs::Lbfgs(Objective& objective, std::vector<double> start)
    : FullBatchOptimizer(objective, std::move(start)),
      direction_(current().parameters.size()),
      changes_(kMemory, Change{direction_, direction_}) {}

void Lbfgs::choose_direction() {
  direction_ = current().gradient;
  for (std::size_t i = 0; i < remembered_; ++i) {
    Change& change = changes_[i];
    change.coefficient = dot(change.parameters, direction_) / change.curvature;
    add_multiple(direction_, -change.coefficient, change.gradient, direction_);
  }
  const Change& newest = changes_.front();
  const double scale = remembered_ > 0 ? newest.curvature / dot(newest.gradient, newest.gradient)
                                       : kFirstStep / std::sqrt(dot(direction_, direction_));
  for (double& entry : direction_) {
    entry *= scale;
  }
  for (std::size_t i = remembered_; i-- > 0;) {
    const Change& change = changes_[i];
    add_multiple(direction_,
                 change.coefficient - dot(change.gradient, direction_) / change.curvature,
                 change.parameters, direction_);
  }
}

void Lbfgs::remember(const Point& next) {
  std::rotate(changes_.begin(), changes_.end() - 1, changes_.end());
  Change& change = changes_.front();
  add_multiple(next.parameters, -1, current().parameters, change.parameters);
  add_multiple(next.gradient, -1, current().gradient, change.gradient);
  change.curvature = dot(change.parameters, change.gradient);
  remembered_ = change.curvature > 0 ? std::min(remembered_ + 1, kMemory) : 0;
}

bool Lbfgs::step() {
  if (stalled_) {
    return false;
  }
  choose_direction();
  const double descent = dot(current().gradient, direction_);
  double too_short = 0;
  double too_long = 0;
  double length = 1;
  for (int trial = 1; trial <= kMostTrials && descent > 0; ++trial) {
    const Point& point = try_step(direction_, -length);
    if (point.value > current().value - kSufficientDecrease * length * descent) {
      too_long = length;
    } else if (dot(point.gradient, direction_) > kSufficientFlattening * descent &&
               trial < kMostTrials) {
      too_short = length;
    } else {
      remember(point);
      accept();
      return true;
    }
    length = too_long > 0 ? (too_short + too_long) / 2 : 2 * length;
  }
  // Start afresh from the gradient. If that was what failed, it would fail the same way again.
  stalled_ = remembered_ == 0;
  remembered_ = 0;
  return false;
}

}  // namespace

std::unique_ptr<FullBatchOptimizer> make_lbfgs(Objective& objective, std::vector<double> start) {
  return std::make_unique<Lbfgs>(objective, std::move(start));
}

}  // namespace losskit::optim
