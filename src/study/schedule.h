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
  std::int64_t epochs_per_check;  // of whether to keep going
};

/// A Descent has a network, its optimiser and its rows:
///   restart(values)   evaluates the loss with these parameters, and starts the optimiser afresh
///   refresh(values)   likewise, but the optimiser carries on
///   value()           the current training loss
///   step()            trains for an epoch, and returns whether the network has changed
///   measure()         the EpochRecord, after `restart` or a step that has changed the network
///   deviation()       the usable deviation of the training rows' residuals
///   keep_going()      false to cancel
///   record(i, record) keeps that of the epoch at index i
template <class Descent>
LOSSKIT_HOST_DEVICE Outcome train_network(Descent& descent, const Schedule& schedule) {
  descent.restart(schedule.values);
  const double initial_loss = descent.value();
  const double tau = schedule.values[0];
  const auto narrowing = schedule.narrows_tau ? train::Narrowing(tau, initial_loss, schedule.epochs)
                                              : train::Narrowing(tau);
  if (narrowing.end() > 0) {
    descent.restart({narrowing.tau_at(0)});
  }

  EpochRecord record = descent.measure();
  bool finite = true;
  for (std::int64_t done = 0, next_check = 0; done < schedule.epochs; ++done) {
    if (done == next_check) {
      if (!descent.keep_going()) {
        return Outcome::unfinished;
      }
      next_check += schedule.epochs_per_check;
    }
    if (done < narrowing.end() && narrowing.tau_at(done + 1) != narrowing.tau_at(done)) {
      descent.refresh({narrowing.tau_at(done + 1)});
    }
    if (schedule.scale.is_due(done)) {
      descent.refresh(schedule.scale.values_after(done, schedule.values, descent.deviation()));
    }
    if (descent.step()) {
      record = descent.measure();
    }
    descent.record(done, record);
    finite = finite && std::isfinite(record.validation_error + record.test_error);
  }
  if (schedule.scale.follows) {
    descent.refresh(schedule.values);  // to compare like with like
  }
  const bool descended = descent.value() < initial_loss || initial_loss == 0;
  return finite && descended ? Outcome::trained : Outcome::failed;
}

}  // namespace losskit::studies
