// The learning curves of one network of a study, on any engine and any device.
#pragma once

#include <cmath>
#include <cstdint>

#include "train/descent.h"

namespace losskit::select {

struct EpochRecord {
  double training_loss;
  double validation_error;
  double test_error;
};

/// All zeros until the network is finished.
struct Outcome {
  std::int32_t is_finished = 0;
  /// It could not descend, or an error was not finite.
  std::int32_t has_failed = 0;
  /// The first epochs, whose loss was wider than was asked for.
  std::int32_t wide_epochs = 0;
};

/// Observes a Descent, and can like it be copied and carried on later. Its Network is a Trainee
/// (see train/descent.h) that also has:
///   value()           the current objective
///   measure()         the errors, after `begin` or a step that has changed the network
///   record(i, record) keeps the record of the epoch at index i
class Curves {
 public:
  template <class Network>
  LOSSKIT_HOST_DEVICE void start(Network& network, const train::Schedule& schedule) {
    descent_.start(network, schedule);
    record_ = network.measure();
    initial_loss_ = comparable_loss(network, schedule);
  }

  /// Trains for up to this many more epochs.
  template <class Network>
  LOSSKIT_HOST_DEVICE Outcome advance(Network& network, const train::Schedule& schedule,
                                      std::int64_t epochs) {
    const std::int64_t left = schedule.epochs() - descent_.done();
    descent_.descend(network, schedule, descent_.done() + (epochs < left ? epochs : left),
                     [&](std::int64_t done, bool changed) {
                       if (changed) {
                         record_ = network.measure();
                       }
                       record_.training_loss = network.value();
                       network.record(done - 1, record_);
                       is_finite_ = is_finite_ &&
                                    std::isfinite(record_.validation_error + record_.test_error);
                       return true;
                     });
    if (epochs < left) {
      return {};
    }
    const bool descended = comparable_loss(network, schedule) < initial_loss_ || initial_loss_ == 0;
    return {1, is_finite_ && descended ? 0 : 1,
            static_cast<std::int32_t>(schedule.settles_after(descent_.widening()))};
  }

 private:
  /// By a loss that is the same at every epoch.
  template <class Network>
  LOSSKIT_HOST_DEVICE double comparable_loss(Network& network,
                                             const train::Schedule& schedule) const {
    const bool moves = schedule.moves_scale() || descent_.widening() > 1;
    return moves ? network.loss_at(schedule.values()) : network.value();
  }

  train::Descent descent_;
  double initial_loss_ = 0;
  EpochRecord record_{};
  bool is_finite_ = true;
};

}  // namespace losskit::select
