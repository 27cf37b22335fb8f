#include "train/loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formula/names.h"
#include "train/epochs.h"
#include "train/loss_schedule.h"
#include "train/progress.h"
#include "train/snapshot.h"

namespace losskit::train {
namespace {

/// Keeps the weights of the best epoch. A classifier is judged by its error first, because with
/// τ > 0 the loss follows the one worst row. A regressor is judged by its loss, which is as robust
/// as the user chose.
class EarlyStopping {
 public:
  EarlyStopping(Learner& learner, bool classifies, Score initial)
      : classifies_(classifies),
        weights_(learner.parameters(), learner.buffers()),
        best_(rank(initial)),
        lowest_loss_(best_.second) {}

  void record(std::int64_t epoch, Score score) {
    if (rank(score) < best_) {
      best_ = rank(score);
      best_epoch_ = last_progress_ = epoch;
      weights_.update();
    }
    if (score.loss < lowest_loss_) {
      lowest_loss_ = score.loss;
      last_progress_ = epoch;
    }
  }

  [[nodiscard]] std::int64_t last_progress() const { return last_progress_; }

  /// Returns the best epoch.
  [[nodiscard]] std::int64_t restore() const {
    weights_.restore();
    return best_epoch_;
  }

 private:
  [[nodiscard]] std::pair<double, double> rank(Score score) const {
    return {classifies_ ? score.error : 0, std::isnan(score.loss) ? HUGE_VAL : score.loss};
  }

  bool classifies_;
  Snapshot weights_;
  std::pair<double, double> best_;
  double lowest_loss_;
  std::int64_t best_epoch_ = 0;
  std::int64_t last_progress_ = 0;
};

}  // namespace

Optimizer check_options(const FitOptions& options) {
  TORCH_CHECK_VALUE(options.epochs >= 1, "fit: epochs must be at least 1, but is ", options.epochs);
  TORCH_CHECK_VALUE(options.patience >= 0, "fit: patience must be 0 or more, but is ",
                    options.patience);
  const std::int64_t batch_size = options.batch_size.value_or(kDefaultBatchSize);
  TORCH_CHECK_VALUE(batch_size >= 1, "fit: batch_size must be at least 1, but is ", batch_size);
  const double rate = options.learning_rate.value_or(kDefaultLearningRate);
  TORCH_CHECK_VALUE(rate > 0 && std::isfinite(rate), "fit: learning_rate must be positive, but is ",
                    rate);
  TORCH_CHECK_VALUE(options.validation_fraction >= 0 && options.validation_fraction < 1,
                    "fit: validation_fraction must be at least 0 and below 1, but is ",
                    options.validation_fraction);
  TORCH_CHECK_VALUE(!options.make_optimizer ||
                        (options.optimizer == Optimizer::automatic && !options.learning_rate),
                    "fit: with make_optimizer, leave out optimizer and learning_rate");

  const double decay = options.weight_decay.value_or(0);
  TORCH_CHECK_VALUE(decay >= 0 && std::isfinite(decay),
                    "fit: weight_decay must be 0 or more, but is ", decay);

  const bool mini_batches = options.batch_size || options.learning_rate || options.make_optimizer;
  if (options.optimizer == Optimizer::automatic) {
    return mini_batches ? Optimizer::adam : Optimizer::adaptive;
  }
  TORCH_CHECK_VALUE(
      options.optimizer == Optimizer::adam || !mini_batches, "fit: the optimizer ",
      name_of(options.optimizer),
      " uses all rows and finds its own rate; leave out batch_size and learning_rate");
  return options.optimizer;
}

Run run_epochs(Learner& learner, const Task& task, Optimizer optimizer, const FitOptions& options) {
  LossSchedule schedule(learner, task, options);
  std::optional<EarlyStopping> stopping;
  if (!task.validation.rows.empty()) {
    stopping.emplace(learner, task.output != Output::linear, schedule.validate());
  }
  const EpochFunction train =
      optimizer == Optimizer::adam
          ? mini_batch_epochs(learner, std::ssize(task.training.rows), options)
          : full_batch_epochs(learner, optimizer);
  FitResult result;
  Progress progress(options.on_progress);
  for (std::int64_t number = 1;
       number <= options.epochs && result.stop_reason == StopReason::epochs; ++number) {
    const double value = train(schedule.tau_at(number), schedule.update(number));
    Epoch epoch{.number = number, .training_loss = task.loss.reported(value)};
    if (stopping) {
      const Score score = schedule.validate();
      epoch.validation_loss = task.loss.reported(score.loss);
      epoch.validation_error = score.error;
      stopping->record(number, score);
      if (options.patience > 0 &&
          number - std::max(stopping->last_progress(), schedule.end()) >= options.patience) {
        result.stop_reason = StopReason::patience;
      }
    }
    result.history.push_back(epoch);
    progress.update(static_cast<double>(number) / static_cast<double>(options.epochs));
    if (options.on_epoch) {
      learner.publish();
      if (!options.on_epoch(epoch)) {
        result.stop_reason = StopReason::cancelled;
      }
    }
  }
  result.best_epoch = stopping ? stopping->restore() : std::ssize(result.history);
  const formula::Spec final_loss = schedule.final_spec();
  learner.publish();
  progress.finish();
  return {std::move(result), final_loss};
}

}  // namespace losskit::train
