#include "study/held_out_scores.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/tensor.h>

#include <cmath>

#include "losskit/classification.h"
#include "ops/output_layer.h"
#include "train/residual_scale.h"
#include "train/sample_weights.h"

namespace losskit::studies {

ClassScore score_logits(const at::Tensor& logits, const at::Tensor& labels,
                        const at::Tensor& weights) {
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
  const auto [score, place] = train::weighted_mean(-likelihood.log(), weights).amin(0).min(0);
  return {std::isnan(score.item<double>()) ? HUGE_VAL : score.item<double>(),
          train::weighted_mean((ops::favoured_class(logits) != labels).to(at::kDouble), weights)
              .item<double>(),
          factors[place].item<double>()};
}

ResidualJudge::Entry ResidualJudge::enter(const at::Tensor& residuals) {
  const at::Tensor copy = residuals.clone();
  Entry entry{residuals,
              train::residual_deviation(std::span(copy.data_ptr<float>(), copy.numel()))};
  smallest_deviation_ = std::min(smallest_deviation_, entry.deviation);
  for (std::size_t i = 0; i < kWideCutOffs.size(); ++i) {
    entry.wide_errors[i] = error(residuals, kWideCutOffs[i]);
    best_wide_errors_[i] = std::min(best_wide_errors_[i], entry.wide_errors[i]);
  }
  return entry;
}

double ResidualJudge::score(const Entry& entry) const {
  const double cut_off = 6 * smallest_deviation_;
  for (std::size_t i = kWideCutOffs.size(); i-- > 0;) {
    if (kWideCutOffs[i] > cut_off && entry.wide_errors[i] > 1.5 * best_wide_errors_[i]) {
      return entry.wide_errors[i];
    }
  }
  return error(entry.residuals, cut_off);
}

double ResidualJudge::error(const at::Tensor& residuals, double cut_off) const {
  const at::Tensor by_row = residuals.clamp(-cut_off, cut_off).square().mean(1);
  const auto mean_square = train::weighted_mean(by_row, weights_).item<double>();
  return std::isnan(mean_square) ? HUGE_VAL : std::sqrt(mean_square);
}

}  // namespace losskit::studies
