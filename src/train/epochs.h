// One epoch of training, with all rows at once or in mini-batches.
#pragma once

#include <functional>

#include "losskit/fit.h"
#include "train/learner.h"

namespace losskit::train {

inline constexpr std::int64_t kDefaultBatchSize = 200;
inline constexpr double kDefaultLearningRate = 1e-3;

/// Each call trains for an epoch, leaves the new weights in the learner, and returns the loss.
/// `tau` is the learner's, or 0 if its loss is not descended as log_exp.
using EpochFunction = std::function<double(double tau, bool loss_changed)>;

EpochFunction full_batch_epochs(Learner& learner, Optimizer kind);
EpochFunction mini_batch_epochs(Learner& learner, std::int64_t rows, const FitOptions& options);

}  // namespace losskit::train
