#include "train/loop.h"

#include <ATen/ops/scalar_tensor.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formula/names.h"
#include "train/narrowing.h"
#include "train/optimizers/full_batch.h"
#include "train/snapshot.h"

namespace losskit::train {
namespace {

constexpr std::int64_t kDefaultBatchSize = 200;
constexpr double kDefaultLearningRate = 1e-3;

/// Each call trains for an epoch, leaves the new weights in the learner, and returns the loss.
using EpochFunction = std::function<double(bool loss_changed)>;

EpochFunction full_batch_epochs(Learner& learner, Optimizer kind) {
  const std::shared_ptr<FullBatchOptimizer> optimizer =
      make_full_batch_optimizer(kind, learner.objective(), learner.parameter_vector());
  TORCH_CHECK_VALUE(optimizer->can_descend(),
                    "fit: the loss or its gradient is not finite at the initial weights");
  return [&learner, optimizer, buffers = Snapshot(learner.buffers())](bool loss_changed) {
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
  const std::shared_ptr<torch::optim::Optimizer> optimizer =
      options.make_optimizer
          ? options.make_optimizer(learner.parameters())
          : std::make_unique<torch::optim::Adam>(
                learner.parameters(), options.learning_rate.value_or(kDefaultLearningRate));
  TORCH_CHECK_VALUE(optimizer != nullptr, "fit: make_optimizer returned null");
  const std::int64_t size = std::min(options.batch_size.value_or(kDefaultBatchSize), rows);
  return [&learner, optimizer, rows, size, order = all_rows(rows),
          random = Random(options.seed, 2)](bool /*loss_changed*/) mutable {
    random.shuffle(order);
    double sum = 0;
    for (std::int64_t first = 0; first < rows;) {
      // A last row left over joins the batch before it: batch norm refuses a batch of one.
      const std::int64_t count =
          size > 1 && rows - first == size + 1 ? size + 1 : std::min(size, rows - first);
      double value = 0;
      optimizer->step([&] {
        value = learner.backward(std::span(order).subspan(first, count));
        return at::scalar_tensor(value, at::kDouble);
      });
      TORCH_CHECK_VALUE(std::isfinite(value), "fit: training diverged (a batch's loss is ", value,
                        "); lower the learning rate");
      sum += value * static_cast<double>(count);
      first += count;
    }
    return sum / static_cast<double>(rows);
  };
}

Narrowing plan_narrowing(Learner& learner, const Task& task, std::int64_t epochs) {
  constexpr std::int64_t kSampleSize = 256;
  const std::int64_t rows = std::ssize(task.training.rows);
  Rows sample = all_rows(std::min(rows, kSampleSize));
  for (std::int64_t& place : sample) {
    place = place * rows / std::ssize(sample);
  }
  return {task.loss.descended.values[0], learner.backward(sample), epochs};
}

/// Wraps the epochs that `make_epochs` gives in a Narrowing of τ, if the loss needs one.
template <class MakeEpochs>
std::function<double(std::int64_t epoch)> with_narrowing(Learner& learner, const Task& task,
                                                         const FitOptions& options,
                                                         MakeEpochs make_epochs) {
  if (!options.narrow_gradually || !task.loss.plays_down_errors()) {
    return [train = make_epochs()](std::int64_t) { return train(false); };
  }
  const Narrowing narrowing = plan_narrowing(learner, task, options.epochs);
  learner.set_tau(narrowing.tau_at(0));
  return [&learner, &task, narrowing, train = make_epochs()](std::int64_t epoch) {
    learner.set_tau(narrowing.tau_at(epoch));
    const double value = train(narrowing.tau_at(epoch) != narrowing.tau_at(epoch - 1));
    learner.set_tau(task.loss.descended.values[0]);  // for validation
    return value;
  };
}

/// Keeps the weights of the best epoch. A classifier is judged by its error first, because with
/// τ > 0 the loss follows the one worst row. A regressor is judged by its loss, which is as robust
/// as the user chose.
class EarlyStopping {
 public:
  EarlyStopping(Learner& learner, bool classifies)
      : classifies_(classifies),
        weights_(learner.parameters(), learner.buffers()),
        best_(rank(learner.validate())),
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

FitResult run_epochs(Learner& learner, const Task& task, const FitOptions& options) {
  std::optional<EarlyStopping> stopping;
  if (!task.validation.rows.empty()) {
    stopping.emplace(learner, task.output != Output::linear);
  }
  const Optimizer optimizer = check_options(options);
  const auto train = with_narrowing(learner, task, options, [&] {
    return optimizer == Optimizer::adam
               ? mini_batch_epochs(learner, std::ssize(task.training.rows), options)
               : full_batch_epochs(learner, optimizer);
  });
  FitResult result;
  for (std::int64_t number = 1;
       number <= options.epochs && result.stop_reason == StopReason::epochs; ++number) {
    Epoch epoch{.number = number, .training_loss = task.loss.reported(train(number))};
    if (stopping) {
      const Score score = learner.validate();
      epoch.validation_loss = task.loss.reported(score.loss);
      epoch.validation_error = score.error;
      stopping->record(number, score);
      if (options.patience > 0 && number - stopping->last_progress() >= options.patience) {
        result.stop_reason = StopReason::patience;
      }
    }
    result.history.push_back(epoch);
    if (options.on_epoch) {
      learner.publish();
      if (!options.on_epoch(epoch)) {
        result.stop_reason = StopReason::cancelled;
      }
    }
  }
  result.best_epoch = stopping ? stopping->restore() : std::ssize(result.history);
  learner.publish();
  return result;
}

}  // namespace losskit::train
