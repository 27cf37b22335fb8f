#pragma once

#include <algorithm>
#include <cstdint>

#include "losskit/fit.h"
#include "losskit/formula/l1.h"
#include "train/learner.h"
#include "train/narrowing.h"
#include "train/residual_scale.h"

namespace losskit::train {

/// Changes a learner's loss from epoch to epoch: its τ as that narrows, or its scale as the
/// residuals shrink.
class LossSchedule {
 public:
  LossSchedule(Learner& learner, const Task& task, const FitOptions& options)
      : learner_(learner),
        task_(task),
        narrowing_(task.loss.tau()),
        scale_(schedule_scale(task.loss.descended,
                              options.auto_scale && task.output == Output::linear,
                              options.narrow_gradually, options.epochs)),
        current_(task.loss.descended) {
    learner.set_loss(current_);
    if (options.narrow_gradually && task.loss.tau() < 0) {
      narrowing_ = {task.loss.tau(), learner.backward(sample(256)), options.epochs};
    }
    update(0);
  }

  /// Sets the loss of an epoch, counted from 1. Returns whether it has changed.
  bool update(std::int64_t epoch) {
    const formula::Values before = current_.values;
    if (narrowing_.end() > 0) {
      current_ = task_.loss.at_tau(tau_at(epoch));
    } else if (epoch != 1 && scale_.is_due(std::max<std::int64_t>(epoch - 1, 0))) {
      current_ = rescaled_after(std::max<std::int64_t>(epoch - 1, 0));
    }
    learner_.set_loss(current_);
    return current_.values != before;
  }

  /// By a loss that stays the same: that at the final τ, or the absolute error if the scale moves.
  Score validate() {
    formula::Spec fixed = task_.loss.descended;
    if (scale_.follows) {
      fixed = {formula::find_loss(formula::L1::name).find(fixed.loss->form)};
    }
    learner_.set_loss(fixed);
    const Score score = learner_.validate();
    learner_.set_loss(current_);
    return score;
  }

  [[nodiscard]] double tau_at(std::int64_t epoch) const { return narrowing_.tau_at(epoch); }
  /// From this epoch on, the loss is no wider than was asked for.
  [[nodiscard]] std::int64_t end() const { return std::max(narrowing_.end(), scale_.end); }

  /// The loss as it was asked for, with the scale that suits the learner's current residuals.
  [[nodiscard]] formula::Spec final_spec() const {
    return scale_.follows ? rescaled_after(scale_.end) : task_.loss.asked;
  }

 private:
  [[nodiscard]] formula::Spec rescaled_after(std::int64_t epochs_done) const {
    std::vector<float> residuals = learner_.residuals(sample(8192));
    const formula::Spec& spec = task_.loss.descended;
    return {spec.loss,
            scale_.values_after(epochs_done, spec.values, residual_deviation(residuals))};
  }

  /// Evenly spread places among the training rows.
  [[nodiscard]] Rows sample(std::int64_t most) const {
    const std::int64_t rows = std::ssize(task_.training.rows);
    Rows places = all_rows(std::min(rows, most));
    for (std::int64_t& place : places) {
      place = place * rows / std::ssize(places);
    }
    return places;
  }

  Learner& learner_;
  const Task& task_;
  Narrowing narrowing_;
  ScaleSchedule scale_;
  formula::Spec current_;
};

}  // namespace losskit::train
