#include "train/epochs.h"

#include <ATen/ops/scalar_tensor.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "losskit/formula/log_exp.h"
#include "train/optimizers/full_batch.h"
#include "train/snapshot.h"

namespace losskit::train {
namespace {

/// The loss of two sets of rows together, of which the second is this `share`.
double pool_losses(double first, double second, double share, double tau) {
  if (tau == 0 || share == 1) {
    return std::lerp(first, second, share);
  }
  using formula::LogExp;
  const double offset = LogExp::offset(std::min(first, second), std::max(first, second), tau);
  const auto a = LogExp::evaluate(first - offset, tau);
  const auto b = LogExp::evaluate(second - offset, tau);
  return LogExp::pool(std::lerp(a.value, b.value, share), std::lerp(a.weight, b.weight, share) / 2,
                      offset, tau);
}

class MiniBatches {
 public:
  MiniBatches(Learner& learner, std::int64_t rows, const FitOptions& options)
      : learner_(learner),
        parameters_(learner.parameters()),
        optimizer_(options.make_optimizer
                       ? options.make_optimizer(parameters_)
                       : std::make_unique<torch::optim::Adam>(
                             parameters_, options.learning_rate.value_or(kDefaultLearningRate))),
        size_(std::min(options.batch_size.value_or(kDefaultBatchSize), rows)),
        order_(all_rows(rows)),
        random_(options.seed, 2) {
    TORCH_CHECK_VALUE(optimizer_ != nullptr, "fit: make_optimizer returned null");
  }

  double operator()(double tau, bool /*loss_changed*/) {
    random_.shuffle(order_);
    double mean = 0;
    for (std::int64_t first = 0; first < std::ssize(order_);) {
      // A last row left over joins the batch before it: batch norm refuses a batch of one.
      const std::int64_t left = std::ssize(order_) - first;
      const std::int64_t count = size_ > 1 && left == size_ + 1 ? left : std::min(size_, left);
      const double value = step(std::span(order_).subspan(first, count), tau);
      first += count;
      mean = pool_losses(mean, value, static_cast<double>(count) / static_cast<double>(first), tau);
    }
    for (const at::Tensor& parameter : parameters_) {
      check_converging(parameter.detach().to(at::kFloat).sum().item<double>());
    }
    return mean;
  }

 private:
  static void check_converging(double value) {
    TORCH_CHECK_VALUE(std::isfinite(value), "fit: training diverged; lower the learning rate");
  }

  double step(std::span<const std::int64_t> batch, double tau) {
    double value = 0;
    optimizer_->step([&] {
      value = learner_.backward(batch);
      check_converging(value);
      if (tau != 0) {
        weigh_against_recent_rows(value, std::ssize(batch), tau);
      }
      return at::scalar_tensor(value, at::kDouble);
    });
    return value;
  }

  /// log_exp weighs a row against the others of its batch, and so a batch of one not at all. A
  /// small batch is therefore weighed against a running pool of the rows before it.
  void weigh_against_recent_rows(double value, std::int64_t count, double tau) {
    constexpr std::int64_t kPoolRows = 64;
    const std::int64_t pool_rows = std::min(kPoolRows, std::ssize(order_));
    if (size_ >= pool_rows) {
      return;
    }
    const double share = static_cast<double>(count) / static_cast<double>(pool_rows);
    recent_loss_ = pool_losses(recent_loss_.value_or(value), value, share, tau);
    for (const at::Tensor& parameter : parameters_) {
      if (parameter.grad().defined()) {
        parameter.grad().mul_(std::exp((value - *recent_loss_) / tau));
      }
    }
  }

  Learner& learner_;
  std::vector<at::Tensor> parameters_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  std::int64_t size_;
  Rows order_;
  Random random_;
  std::optional<double> recent_loss_;
};

}  // namespace

EpochFunction full_batch_epochs(Learner& learner, Optimizer kind) {
  const std::shared_ptr<FullBatchOptimizer> optimizer =
      make_full_batch_optimizer(kind, learner.objective(), learner.parameter_vector());
  TORCH_CHECK_VALUE(optimizer->can_descend(),
                    "fit: the loss or its gradient is not finite at the initial weights");
  return [&learner, optimizer, buffers = Snapshot(learner.buffers())](double /*tau*/,
                                                                      bool loss_changed) mutable {
    if (learner.resample() || loss_changed) {
      optimizer->refresh();
    }
    // A step that is taken back must not stay in running statistics either.
    optimizer->step() ? buffers.update() : buffers.restore();
    learner.load(optimizer->current().parameters);
    return optimizer->current().value;
  };
}

EpochFunction mini_batch_epochs(Learner& learner, std::int64_t rows, const FitOptions& options) {
  return MiniBatches(learner, rows, options);
}

}  // namespace losskit::train
