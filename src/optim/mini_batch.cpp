#include "optim/mini_batch.h"

#include <ATen/ops/scalar_tensor.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formula/message.h"
#include "losskit/formula/log_exp.h"

namespace losskit::optim {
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

void check_converging(double value) {
  LOSSKIT_CHECK_VALUE(std::isfinite(value), "fit: training diverged; lower the learning rate");
}

}  // namespace

MiniBatches::MiniBatches(BatchObjective& objective, std::int64_t rows, Options options)
    : objective_(objective),
      options_(std::move(options)),
      parameters_(objective.parameters()),
      order_(data::all_rows(rows)),
      random_(options_.seed, 2) {
  options_.size = std::min(options_.size, rows);
}

void MiniBatches::restart() {
  optimizer_ = options_.make
                   ? options_.make(parameters_)
                   : std::make_unique<torch::optim::Adam>(parameters_, options_.learning_rate);
  LOSSKIT_CHECK_VALUE(optimizer_ != nullptr, "fit: make_optimizer returned null");
}

double MiniBatches::train_epoch(double tau) {
  random_.shuffle(order_);
  const std::int64_t size = options_.size;
  double mean = 0;
  for (std::int64_t first = 0; first < std::ssize(order_);) {
    // A last row left over joins the batch before it: batch norm refuses a batch of one.
    const std::int64_t left = std::ssize(order_) - first;
    const std::int64_t count = size > 1 && left == size + 1 ? left : std::min(size, left);
    const double value = step(std::span(order_).subspan(first, count), tau);
    first += count;
    mean = pool_losses(mean, value, static_cast<double>(count) / static_cast<double>(first), tau);
  }
  for (const at::Tensor& parameter : parameters_) {
    check_converging(parameter.detach().to(at::kFloat).sum().item<double>());
  }
  return mean;
}

double MiniBatches::step(std::span<const std::int64_t> batch, double tau) {
  double value = 0;
  optimizer_->step([&] {
    value = objective_.backward(batch);
    check_converging(value);
    if (tau != 0) {
      weigh_against_recent_rows(value, std::ssize(batch), tau);
    }
    return at::scalar_tensor(value, at::kDouble);
  });
  return value;
}

/// log_exp weighs a row against the others of its batch, and so a batch of one not at all. A small
/// batch is therefore weighed against a running pool of the rows before it.
void MiniBatches::weigh_against_recent_rows(double value, std::int64_t count, double tau) {
  constexpr std::int64_t kPoolRows = 64;
  const std::int64_t pool_rows = std::min(kPoolRows, std::ssize(order_));
  if (options_.size >= pool_rows) {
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

}  // namespace losskit::optim
