#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "kernels/cpu/flush_denormals.h"
#include "study/draw.h"
#include "study/schedule.h"
#include "train/optimizers/full_batch.h"
#include "train/residual_scale.h"

namespace losskit::studies {

/// The Descent (see schedule.h) of an optimiser on the host. A Network has an `objective`, and
/// `set_loss`, `residuals` at given parameters, and the two errors at those last evaluated.
template <class Network>
class HostDescent {
 public:
  HostDescent(const Plan& plan, NetworkId id, Network& network, std::span<EpochRecord> records,
              const std::function<bool()>& keep_going)
      : keep_going_(keep_going),
        plan_(plan),
        id_(id),
        loss_(plan.candidates[id.candidate].loss),
        network_(network),
        records_(records) {}

  Outcome train() {
    const Schedule schedule = plan_.schedule(id_.candidate);
    Training training;
    training.start(*this, schedule);
    Outcome outcome = Outcome::unfinished;
    while (outcome == Outcome::unfinished && keep_going_()) {
      outcome = training.advance(*this, schedule, schedule.epochs_per_check);
    }
    return outcome;
  }

  void restart(const formula::Values& values) {
    network_.set_loss({loss_.descended.loss, values});
    optimizer_ = train::make_full_batch_optimizer(
        plan_.options.optimizer, network_.objective(),
        optimizer_ ? optimizer_->current().parameters : draw_parameters(plan_, id_));
  }

  void refresh(const formula::Values& values) {
    network_.set_loss({loss_.descended.loss, values});
    optimizer_->refresh();
  }

  [[nodiscard]] double value() const { return optimizer_->current().value; }

  bool step() {
    const cpu::FlushDenormals flush;
    return optimizer_->step();
  }

  EpochRecord measure() {
    return {loss_.reported(value()), plan_.validates() ? network_.validation_error() : 0,
            network_.test_error()};
  }

  double deviation() {
    std::vector<float> residuals = network_.residuals(optimizer_->current().parameters);
    return train::residual_deviation(residuals);
  }

  void record(std::int64_t index, const EpochRecord& record) { records_[index] = record; }

 private:
  const std::function<bool()>& keep_going_;
  const Plan& plan_;
  NetworkId id_;
  const train::TrainingLoss& loss_;
  Network& network_;
  std::span<EpochRecord> records_;
  std::unique_ptr<train::FullBatchOptimizer> optimizer_;
};

}  // namespace losskit::studies
