#include "optim/full_batch.h"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "optim/adaptive_rate.h"

namespace losskit::optim {
namespace {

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

}  // namespace

FullBatchOptimizer::FullBatchOptimizer(Objective& objective, std::vector<double> start)
    : objective_(objective), current_{start, start}, trial_{start, std::move(start)} {
  refresh();
}

void FullBatchOptimizer::refresh() {
  stalled_ = false;
  current_.value = objective_.evaluate(current_.parameters, current_.gradient);
}

bool FullBatchOptimizer::can_descend() const {
  return std::isfinite(current_.value + dot(current_.gradient, current_.gradient));
}

const Point& FullBatchOptimizer::try_step(std::span<const double> direction, double length) {
  for (std::size_t i = 0; i < direction.size(); ++i) {
    trial_.parameters[i] = current_.parameters[i] + length * direction[i];
  }
  trial_.value = objective_.evaluate(trial_.parameters, trial_.gradient);
  if (!std::isfinite(trial_.value + dot(trial_.gradient, trial_.gradient))) {
    trial_.value = std::numeric_limits<double>::infinity();
  }
  return trial_;
}

void FullBatchOptimizer::accept() { std::swap(current_, trial_); }

std::unique_ptr<FullBatchOptimizer> make_full_batch_optimizer(Optimizer kind, Objective& objective,
                                                              std::vector<double> start) {
  if (kind == Optimizer::lbfgs) {
    return make_lbfgs(objective, std::move(start));
  }
  if (kind == Optimizer::levenberg_marquardt) {
    return make_levenberg_marquardt(objective, std::move(start));
  }
  return std::make_unique<AdaptiveDescent>(objective, std::move(start));
}

double dot(std::span<const double> a, std::span<const double> b) {
  // Independent sums, so that each addition need not wait for the last.
  constexpr std::size_t kSums = 8;
  std::array<double, kSums> sums{};
  std::size_t i = 0;
  for (; i + kSums <= a.size(); i += kSums) {
    for (std::size_t j = 0; j < kSums; ++j) {
      sums[j] += a[i + j] * b[i + j];
    }
  }
  double total = 0;
  for (; i < a.size(); ++i) {
    total += a[i] * b[i];
  }
  for (const double sum : sums) {
    total += sum;
  }
  return total;
}

}  // namespace losskit::optim
