// The one epoch loop, under fit, the search and studies, on the host and on a GPU.
#pragma once

#include <cstdint>

#include "train/schedule.h"

namespace losskit::train {

/// Where a network stands in its schedule. It can stop between any two epochs, and be copied and
/// carried on later.
///
/// A Trainee is a network with its optimiser and its rows:
///   begin(stage)      takes up the stage's objective
///   step()            trains for an epoch, and returns whether the network has changed
///   loss_at(values)   the training loss with these parameters, and no decay
///   deviation()       the usable deviation of the training rows' residuals
class Descent {
 public:
  template <class Trainee>
  LOSSKIT_HOST_DEVICE void start(Trainee& trainee, const Schedule& schedule) {
    if (schedule.may_widen_tau()) {
      widening_ = schedule.widening_for(trainee.loss_at(schedule.values()));
    }
    begin_stage(trainee, schedule);
  }

  /// Trains until `until` epochs are done, or `observer(epochs done, changed)` returns false.
  template <class Trainee, class Observer>
  LOSSKIT_HOST_DEVICE void descend(Trainee& trainee, const Schedule& schedule, std::int64_t until,
                                   Observer observer) {
    for (bool goes_on = true; goes_on && done_ < until;) {
      if (done_ == end_of_stage_) {
        begin_stage(trainee, schedule);
      }
      const bool changed = trainee.step();
      goes_on = observer(++done_, changed);
    }
  }

  [[nodiscard]] LOSSKIT_HOST_DEVICE std::int64_t done() const { return done_; }
  /// The factor on τ at the start.
  [[nodiscard]] LOSSKIT_HOST_DEVICE double widening() const { return widening_; }

 private:
  template <class Trainee>
  LOSSKIT_HOST_DEVICE void begin_stage(Trainee& trainee, const Schedule& schedule) {
    const Stage stage = schedule.stage_after(done_, widening_, [&] { return trainee.deviation(); });
    end_of_stage_ = stage.end;
    trainee.begin(stage);
  }

  double widening_ = 1;
  std::int64_t done_ = 0;
  std::int64_t end_of_stage_ = 0;
};

}  // namespace losskit::train
