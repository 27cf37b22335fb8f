#include "study/runner.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/cpu/flush_denormals.h"
#include "train/data.h"
#include "train/fused/network.h"
#include "train/narrowing.h"
#include "train/optimizers/full_batch.h"
#include "train/residual_scale.h"

namespace losskit::studies {
namespace {

/// Each repeat has a stream for its split, and one for each fold's initial weights.
Random stream_of(const Plan& plan, std::int64_t repeat, std::int64_t purpose) {
  return Random(plan.options.seed, 3 * repeat + purpose);
}

}  // namespace

void Runner::prepare_rows(NetworkId id) {
  const Candidate& candidate = plan_.candidates[id.candidate];
  const auto scales_robustly = [&](const Candidate& each) {
    return each.architecture.output == Output::linear && plan_.options.auto_scale &&
           !each.loss.is_least_squares();
  };
  const bool same_repeat = prepared_ && prepared_->repeat == id.repeat;
  if (same_repeat && prepared_->fold == id.fold &&
      plan_.candidates[prepared_->candidate].targets.is_same(candidate.targets) &&
      scales_robustly(plan_.candidates[prepared_->candidate]) == scales_robustly(candidate)) {
    return;
  }
  if (!same_repeat) {
    const double training = plan_.options.train_fraction;
    const std::array fractions{training, (1 - training) / 2};
    Random random = stream_of(plan_, id.repeat, 0);
    parts_ = plan_.splitter->split(std::span(fractions).first(plan_.validates() ? 2 : 1), random);
  }
  prepared_ = id;

  const train::Rows& rows = parts_[id.fold];
  const MatrixView features = train::view_of(plan_.features);
  const MatrixView targets = train::view_of(candidate.targets);
  const bool regresses = candidate.architecture.output == Output::linear;
  table_ = {features, targets, Scaling(features, rows), Scaling(targets.columns)};
  if (regresses) {
    table_->target_scaling =
        scales_robustly(candidate) ? Scaling::robust(targets, rows) : Scaling(targets, rows);
  }
  training_.pack(*table_, rows);
  test_.pack(*table_, parts_[1 - id.fold]);
  if (plan_.validates()) {
    validation_.pack(*table_, parts_[2]);
  }
}

Outcome Runner::train(NetworkId id, std::span<EpochRecord> records,
                      const std::function<bool()>& keep_going) {
  prepare_rows(id);
  const Candidate& candidate = plan_.candidates[id.candidate];
  train::FusedNetwork network(candidate.architecture, candidate.loss, training_);
  Random random = stream_of(plan_, id.repeat, 1 + id.fold);
  const auto start_at = [&](std::vector<double> parameters) {
    return train::make_full_batch_optimizer(plan_.options.optimizer, network,
                                            std::move(parameters));
  };
  auto optimizer =
      start_at(initial_parameters(candidate.architecture, candidate.initialization, random));
  const double initial_loss = optimizer->current().value;

  const double tau = candidate.loss.tau();
  const auto narrowing = plan_.options.narrow_gradually && tau < 0
                             ? train::Narrowing(tau, initial_loss, plan_.epochs)
                             : train::Narrowing(tau);
  if (narrowing.end() > 0) {
    network.set_loss(candidate.loss.at_tau(narrowing.tau_at(0)));
    optimizer = start_at(optimizer->current().parameters);
  }

  const train::ResidualScale scale(
      candidate.loss.descended,
      plan_.options.auto_scale && candidate.architecture.output == Output::linear,
      plan_.options.narrow_gradually, plan_.epochs);
  const auto rescale = [&](std::int64_t epochs_done) {
    network.load(optimizer->current().parameters);
    std::vector<float> residuals = network.residuals(training_);
    network.set_loss(scale.spec_after(epochs_done, residuals));
    optimizer->refresh();
  };

  // An accepted step is the last one evaluated, so the network already has its parameters.
  const auto measure = [&] {
    return EpochRecord{candidate.loss.reported(optimizer->current().value),
                       plan_.validates() ? network.error(validation_, table_->target_scaling) : 0,
                       network.error(test_, table_->target_scaling)};
  };
  // Reading the clock at every epoch would show in the smallest networks.
  constexpr std::int64_t kWorkBetweenChecks = 1 << 22;
  const std::int64_t work = training_.samples() * candidate.architecture.parameter_count();
  const bool costly = plan_.options.optimizer == Optimizer::levenberg_marquardt;
  const std::int64_t epochs_per_check = costly ? 1 : 1 + kWorkBetweenChecks / work;

  EpochRecord record = measure();
  bool finite = true;
  for (std::int64_t done = 0; done < plan_.epochs; done += epochs_per_check) {
    if (!keep_going()) {
      return Outcome::unfinished;
    }
    const cpu::FlushDenormals flush;
    for (std::int64_t epoch = done + 1; epoch <= std::min(done + epochs_per_check, plan_.epochs);
         ++epoch) {
      if (narrowing.tau_at(epoch) != narrowing.tau_at(epoch - 1)) {
        network.set_loss(candidate.loss.at_tau(narrowing.tau_at(epoch)));
        optimizer->refresh();
      }
      if (scale.is_due(epoch - 1)) {
        rescale(epoch - 1);
      }
      if (optimizer->step()) {
        record = measure();
      }
      records[epoch - 1] = record;
      finite = finite && std::isfinite(record.validation_error + record.test_error);
    }
  }
  if (scale.is_active()) {
    network.set_loss(candidate.loss.descended);  // to compare like with like
    optimizer->refresh();
  }
  const bool descended = optimizer->current().value < initial_loss || initial_loss == 0;
  return finite && descended ? Outcome::trained : Outcome::failed;
}

}  // namespace losskit::studies
