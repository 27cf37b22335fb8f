// The training of one network of a study, on any engine and any device.
#pragma once

#include <cmath>
#include <cstdint>

#include "losskit/formula/evaluate.h"
#include "train/narrowing.h"
#include "train/scale_schedule.h"

namespace losskit::studies {

struct EpochRecord {
  double training_loss;
  double validation_error;
  double test_error;
};

enum class Outcome : std::uint8_t { unfinished, trained, failed };

struct Schedule {
  std::int64_t epochs;
  formula::Values values;  // of the loss that is descended
  bool narrows_tau;        // which is then the first of them
  train::ScaleSchedule scale;
  std::int64_t epochs_per_check;  // of whether to keep going, on the host
};

/// A Descent has a network, its optimiser and its rows:
///   restart(values)   evaluates the loss with these parameters, and starts the optimiser afresh
///   refresh(values)   likewise, but the optimiser carries on
///   value()           the current training loss
///   step()            trains for an epoch, and returns whether the network has changed
///   measure()         the EpochRecord, after `restart` or a step that has changed the network
///   deviation()       the usable deviation of the training rows' residuals
///   record(i, record) keeps that of the epoch at index i
///
/// A Training can stop between any two epochs, and be copied and carried on later.
class Training {
 public:
  template <class Descent>
  LOSSKIT_HOST_DEVICE void start(Descent& descent, const Schedule& schedule) {
    descent.restart(schedule.values);
    initial_loss_ = descent.value();
    const double tau = schedule.values[0];
    narrowing_ = schedule.narrows_tau ? train::Narrowing(tau, initial_loss_, schedule.epochs)
                                      : train::Narrowing(tau);
    if (narrowing_.end() > 0) {
      descent.restart({narrowing_.tau_at(0)});
    }
    record_ = descent.measure();
  }

  /// Trains for up to this many more epochs.
  template <class Descent>
  LOSSKIT_HOST_DEVICE Outcome advance(Descent& descent, const Schedule& schedule,
                                      std::int64_t epochs) {
    for (const std::int64_t end = done_ + epochs; done_ < schedule.epochs; ++done_) {
      if (done_ == end) {
        return Outcome::unfinished;
      }
      if (done_ < narrowing_.end() && narrowing_.tau_at(done_ + 1) != narrowing_.tau_at(done_)) {
        descent.refresh({narrowing_.tau_at(done_ + 1)});
      }
      if (schedule.scale.is_due(done_)) {
        descent.refresh(schedule.scale.values_after(done_, schedule.values, descent.deviation()));
      }
      if (descent.step()) {
        record_ = descent.measure();
      }
      descent.record(done_, record_);
      finite_ = finite_ && std::isfinite(record_.validation_error + record_.test_error);
    }
    if (schedule.scale.follows) {
      descent.refresh(schedule.values);  // to compare like with like
    }
    const bool descended = descent.value() < initial_loss_ || initial_loss_ == 0;
    return finite_ && descended ? Outcome::trained : Outcome::failed;
  }

 private:
  double initial_loss_ = 0;
  train::Narrowing narrowing_{0};
  EpochRecord record_{};
  std::int64_t done_ = 0;
  bool finite_ = true;
};

}  // namespace losskit::studies
