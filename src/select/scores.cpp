#include "select/scores.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <functional>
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

  // One factor at a time, since many classes make the logits large.
  const Output output = logits.size(1) == 1 ? Output::sigmoid : Output::softmax;
  std::vector<at::Tensor> surprises = factors.unbind();
  for (at::Tensor& each : surprises) {
    each = classification_loss(each * logits, labels, "ce",
                               {.output = output, .reduction = Reduction::none})
               .flatten();
  }
  const at::Tensor likelihood =
      (1 - wrong_rates) * (-at::stack(surprises)).exp() + wrong_rates / classes;
  const at::Tensor log_losses = data::weighted_mean(-likelihood.log(), weights);
  const at::Tensor score = log_losses.min();
  // The model's probabilities allow for no wrong labels, so neither may their calibration.
  const at::Tensor place = log_losses[0].argmin();
  const auto error =
      data::weighted_mean((ops::favoured_class(logits) != labels).to(at::kDouble), weights)
          .item<double>();
  return {std::isnan(score.item<double>()) ? HUGE_VAL : score.item<double>(), error, error,
          factors[place].item<double>()};
}

double baseline_error(const data::Dataset& dataset) {
  const at::Tensor targets = dataset.gather(dataset.targets);
  const at::Tensor weights = dataset.gather(dataset.weights);
  if (dataset.has_labels()) {
    const at::Tensor totals = targets.bincount(weights).to(at::kDouble);
    return 1 - (totals.max() / totals.sum()).item<double>();
  }
  const at::Tensor columns = targets.to(at::kDouble).t();
  const at::Tensor centred = columns - data::weighted_mean(columns, weights).unsqueeze(1);
  return data::weighted_mean(centred.square(), weights).mean().sqrt().item<double>();
}

ResidualJudge::ResidualJudge(const data::Dataset& held_out, double independent_rows,
                             const Scaling& scaling, const engine::TrainingLoss* named,
                             bool moves_scale)
    : scale_(scaling.scale),
      targets_((held_out.gather(held_out.targets) - at::tensor(scaling.mean, at::kDouble)) /
               at::tensor(scaling.scale, at::kDouble)),
      weights_(held_out.gather(held_out.weights)),
      named_(named),
      moves_scale_(moves_scale),
      cut_offs_(scale_.size(), HUGE_VAL) {
  std::vector<double> weights(held_out.size(), 1);
  std::ranges::copy(data::span_of<float>(weights_), weights.begin());
  for (const at::Tensor& column : targets_.t().contiguous().unbind()) {
    const std::span targets = data::span_of<double>(column);
    columns_.push_back({{targets.begin(), targets.end()}, weights, independent_rows});
  }
}

std::vector<double> ResidualJudge::column_of(const Entry& entry, std::size_t output) const {
  std::vector<double> column(entry.residuals.size() / columns_.size());
  for (std::size_t row = 0; row < column.size(); ++row) {
    column[row] = entry.residuals[row * columns_.size() + output];
  }
  return column;
}

std::size_t ResidualJudge::enter(std::vector<float> residuals, bool is_least_squares) {
  const double deviation =
      data::robust_deviation(residuals, std::ssize(columns_), data::span_of<float>(weights_));
  entries_.push_back(
      {std::move(residuals), is_least_squares, std::isnan(deviation) ? HUGE_VAL : deviation});
  for (std::size_t output = 0; is_least_squares && output < columns_.size(); ++output) {
    columns_[output].residuals_of_means.push_back(column_of(entries_.back(), output));
  }
  return entries_.size() - 1;
}

void ResidualJudge::weigh_evidence() {
  const std::size_t tightest =
      std::ranges::min_element(entries_, {}, &Entry::deviation) - entries_.begin();
  bool has_changed = std::exchange(tightest_, tightest) != tightest;
  // Least squares that the user has named asks for the mean of all targets.
  const bool keeps_all = named_ != nullptr && named_->asked.loss->is_least_squares;
  for (std::size_t output = 0; output < columns_.size(); ++output) {
    columns_[output].residuals = column_of(entries_[tightest], output);
    const double cut_off = keeps_all ? HUGE_VAL : find_cut_off(columns_[output]);
    has_changed = std::exchange(cut_offs_[output], cut_off) != cut_off || has_changed;
  }
  for (std::size_t number = 0; has_changed && number < entries_.size(); ++number) {
    entries_[number].score.reset();
  }
}

std::vector<double> ResidualJudge::cut_offs() const {
  std::vector<double> sizes(scale_.size());
  std::ranges::transform(cut_offs_, scale_, sizes.begin(), std::multiplies<>());
  return sizes;
}

double ResidualJudge::named_loss(const Entry& entry) const {
  formula::Spec spec = named_->descended;
  if (const auto place = spec.loss->scale_parameter(); place && moves_scale_) {
    // One scale for all entries, or their values could not be compared.
    spec.values[*place] *= train::usable_deviation(entries_[tightest_].deviation);
  }
  const at::Tensor residuals = at::tensor(entry.residuals, at::kDouble).view_as(targets_);
  return engine::mean_loss_of(*named_, spec, targets_ - residuals, targets_,
                              weights_.defined() ? weights_.to(at::kDouble) : weights_)
      .item<double>();
}

const Score& ResidualJudge::score(std::size_t number) {
  Entry& entry = entries_[number];
  if (entry.score) {
    return *entry.score;
  }
  const bool is_shifted = named_ == nullptr && !entry.is_least_squares;
  const auto outputs = static_cast<double>(columns_.size());
  double rank = 0;
  double plain = 0;
  double trimmed = 0;
  for (std::size_t output = 0; output < columns_.size(); ++output) {
    const HeldOutColumn& column = columns_[output];
    const std::vector<double> residuals = column_of(entry, output);
    const auto mean_of = [&](double cut_off, auto function) {
      double sum = 0;
      double total = 0;
      for (std::size_t row = 0; row < residuals.size(); ++row) {
        const double weight = std::abs(column.residuals[row]) > cut_off ? 0 : column.weights[row];
        sum += weight * function(residuals[row]);
        total += weight;
      }
      return sum / total;
    };
    const double shift = is_shifted ? mean_of(cut_offs_[output], std::identity()) : 0;
    const auto square = [&](double residual) { return (residual - shift) * (residual - shift); };
    const double of_kept = mean_of(cut_offs_[output], square) / outputs;
    rank += of_kept;
    trimmed += of_kept * scale_[output] * scale_[output];
    plain += mean_of(HUGE_VAL, square) / outputs * scale_[output] * scale_[output];
  }
  // With no sign of errors, chance alone often makes one of several robust losses a little better.
  const bool has_errors = std::isfinite(std::ranges::min(cut_offs_));
  const double margin =
      has_errors ? 1 : 1 + std::max(0.1, 4 / std::sqrt(columns_.front().independent_rows));
  rank = named_ != nullptr ? named_loss(entry) : rank * (is_shifted ? margin : 1);
  return entry.score.emplace(std::isnan(rank) ? HUGE_VAL : rank, std::sqrt(plain),
                             std::sqrt(trimmed));
}

}  // namespace losskit::select
