#include "train/trainee.h"

#include <utility>

#include "data/scaling.h"

namespace losskit::train {

Trainee::Trainee(engine::Engine& engine, const Method& method, std::size_t probe,
                 std::span<const double> initial)
    : engine_(engine), optimizer_(method.optimizer), probe_(probe), initial_(initial) {
  if (optimizer_ == Optimizer::adam) {
    mini_batches_.emplace(engine, engine.task.sets[engine::kTraining].size(), method.batches);
  }
}

/// Strong decay can shrink the first layer to the saddle at 0, which descent cannot leave.
bool Trainee::has_collapsed(std::span<const double> parameters) const {
  const std::size_t weights = engine_.first_layer_size();
  return optim::dot(parameters.first(weights), parameters) <
         0.01 * optim::dot(initial_.first(weights), initial_);
}

void Trainee::begin(const Stage& stage) {
  stage_ = stage;
  engine_.set_objective(stage.values, stage.weight_decay);
  if (!stage.restarts) {
    if (full_batch_) {
      full_batch_->refresh();
    }
    return;
  }
  std::vector<double> parameters = engine_.parameter_vector();
  if (has_collapsed(parameters)) {
    parameters.assign(initial_.begin(), initial_.end());
    engine_.load(parameters);
  }
  if (mini_batches_) {
    mini_batches_->restart();
  } else {
    full_batch_.reset();  // so that two never take memory at once
    full_batch_ = optim::make_full_batch_optimizer(optimizer_, engine_, std::move(parameters));
    engine_.end_step(/*moved=*/true, full_batch_->current().parameters);
  }
}

bool Trainee::step() {
  if (mini_batches_) {
    value_ = mini_batches_->train_epoch(engine_.loss.is_pooled() ? stage_.values[0] : 0);
    return true;
  }
  if (engine_.resample()) {
    full_batch_->refresh();
  }
  const bool moved = full_batch_->step();
  engine_.end_step(moved, full_batch_->current().parameters);
  return moved;
}

double Trainee::loss_at(const formula::Values& values) {
  return engine_.mean_loss(probe_, {engine_.loss.descended.loss, values});
}

double Trainee::deviation() {
  const data::Dataset& probe = engine_.task.sets[probe_];
  const std::vector<float> residuals = residuals_on(engine_, probe_);
  return usable_deviation(data::robust_deviation(
      residuals, engine_.loss.layer.outputs, data::span_of<float>(probe.gather(probe.weights))));
}

std::vector<float> residuals_on(engine::Engine& engine, std::size_t set) {
  const data::Dataset& rows = engine.task.sets[set];
  std::vector<float> residuals(rows.size() * engine.loss.layer.outputs);
  engine.predict(rows, residuals);
  engine.task.subtract_from_targets(rows, residuals);
  return residuals;
}

}  // namespace losskit::train
