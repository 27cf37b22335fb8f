#include "train/schedule.h"

#include <algorithm>

#include "engine/training_loss.h"

namespace losskit::train {
namespace {

/// Whether the influence of a loss with a scale falls again.
bool redescends(const formula::Spec& spec, double scale) {
  const formula::LossInfo& loss = spec.loss->origin();
  const auto influence = [&](double r) {
    return loss.shifted_term(r * scale, spec.values).influence;
  };
  return loss.shifted_term != nullptr && influence(100) < 0.9 * influence(0.5);
}

}  // namespace

Schedule::Schedule(const engine::TrainingLoss& loss, const Options& options)
    : epochs_(options.epochs),
      values_(loss.descended.values),
      weight_decay_(options.weight_decay.value_or(0)),
      may_widen_tau_(options.narrow_gradually && loss.is_pooled() && values_[0] < 0),
      is_tuned_(options.tune),
      tunes_decay_(options.tune && !options.weight_decay),
      terms_per_row_(static_cast<double>(loss.terms_per_row())),
      rounds_(options.tune ? std::min(kMostRounds, epochs_) : 1) {
  constexpr std::int64_t kLongestNarrowing = 250;
  constexpr std::int64_t kLongestPeriod = 25;
  narrowing_ = std::min(epochs_ / 2, kLongestNarrowing);
  const auto place = loss.descended.loss->scale_parameter();
  if (place && options.auto_scale && loss.regresses()) {
    scale_place_ = static_cast<int>(*place);
    period_ = std::clamp<std::int64_t>(epochs_ / 20, 1, kLongestPeriod);
    const bool narrows = options.narrow_gradually && redescends(loss.descended, values_[*place]);
    narrowing_ = narrows ? std::min(narrowing_, 10 * period_) / period_ * period_ : 0;
  }

  // Each round has one epoch, and a share of the others.
  constexpr double kLengthening = 1.25;
  for (std::int64_t round = 1; round < rounds_; ++round) {
    const double share =
        (std::pow(kLengthening, round) - 1) / (std::pow(kLengthening, rounds_) - 1);
    round_ends_[round - 1] = round + std::llround(share * static_cast<double>(epochs_ - rounds_));
  }
  round_ends_[rounds_ - 1] = epochs_;
  deviations_.fill(1);
}

Schedule Schedule::for_rows(double rows) const {
  Schedule schedule = *this;
  schedule.rows_ = rows;
  return schedule;
}

}  // namespace losskit::train
