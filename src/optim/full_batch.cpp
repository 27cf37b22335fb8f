#include "optim/full_batch.h"

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/cpu/tile.h"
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
  add_multiple(current_.parameters, length, direction, trial_.parameters);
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
  return cpu::kernels().vectors.dot(a.data(), b.data(), std::ssize(a));
}

void add_multiple(std::span<const double> a, double factor, std::span<const double> b,
                  std::span<double> to) {
  cpu::kernels().vectors.add_multiple(a.data(), factor, b.data(), to.data(), std::ssize(to));
}

}  // namespace losskit::optim
