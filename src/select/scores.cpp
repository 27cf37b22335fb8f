#include "select/scores.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/scaling.h"
#include "losskit/classification.h"
#include "ops/output_layer.h"
#include "train/schedule.h"

namespace losskit::select {

Score score_logits(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& weights) {
  const at::Tensor factors = at::logspace(-2, 3, 11, 2, at::kFloat);
  const at::Tensor wrong_rates =
      at::tensor({0.002F, 0.01F, 0.03F, 0.1F, 0.2F, 0.3F, 0.45F, 0.6F, 0.8F}).view({-1, 1, 1});
  const auto classes = static_cast<double>(ops::count_classes(logits.size(1)));

  // As [factor, class, row], which classification_loss takes.
  const at::Tensor sharpened = factors.view({-1, 1, 1}) * logits.t().contiguous();
  const at::Tensor surprise =
      classification_loss(sharpened, labels.expand({factors.size(0), -1}), "ce",
                          {.output = logits.size(1) == 1 ? Output::sigmoid : Output::softmax,
                           .reduction = Reduction::none});
  const at::Tensor likelihood =
      (1 - wrong_rates) * (-surprise.view({factors.size(0), -1})).exp() + wrong_rates / classes;
  const at::Tensor log_losses = data::weighted_mean(-likelihood.log(), weights);
  const at::Tensor score = log_losses.min();
  // The model's probabilities allow for no wrong labels, so neither may their calibration.
  const at::Tensor place = log_losses[0].argmin();
  return {std::isnan(score.item<double>()) ? HUGE_VAL : score.item<double>(),
          data::weighted_mean((ops::favoured_class(logits) != labels).to(at::kDouble), weights)
              .item<double>(),
          factors[place].item<double>()};
}

std::size_t ResidualJudge::enter(std::vector<float> residuals) {
  Entry& entry = entries_.emplace_back(residuals);
  smallest_deviation_ = std::min(
      smallest_deviation_, train::usable_deviation(data::robust_deviation(residuals, weights_)));
  for (std::size_t i = 0; i < kWideCutOffs.size(); ++i) {
    entry.wide_errors[i] = error(entry.residuals, kWideCutOffs[i]);
    best_wide_errors_[i] = std::min(best_wide_errors_[i], entry.wide_errors[i]);
  }
  return entries_.size() - 1;
}

Score ResidualJudge::score(std::size_t number) {
  Entry& entry = entries_[number];
  const double cut_off = 6 * smallest_deviation_;
  for (std::size_t i = kWideCutOffs.size(); i-- > 0;) {
    if (kWideCutOffs[i] > cut_off && entry.wide_errors[i] > 1.5 * best_wide_errors_[i]) {
      return {entry.wide_errors[i], entry.wide_errors[i] * unit_};
    }
  }
  if (std::exchange(entry.cut_off, cut_off) != cut_off) {
    entry.error = error(entry.residuals, cut_off);
  }
  return {entry.error, entry.error * unit_};
}

double ResidualJudge::error(std::span<const float> residuals, double cut_off) const {
  const std::size_t outputs = weights_.empty() ? 1 : residuals.size() / weights_.size();
  double squares = 0;
  double total = 0;
  for (std::size_t row = 0; row * outputs < residuals.size(); ++row) {
    const double weight = weights_.empty() ? 1 : weights_[row];
    for (const float residual : residuals.subspan(row * outputs, outputs)) {
      const double size = std::min<double>(std::abs(residual), cut_off);
      squares += weight * size * size;
      total += weight;
    }
  }
  return std::isnan(squares) ? HUGE_VAL : std::sqrt(squares / total);
}

}  // namespace losskit::select
