// The epochs of `fit`: optimiser, validation, early stopping and the callback.
#pragma once

#include "losskit/fit.h"
#include "train/learner.h"

namespace losskit::train {

/// Checks the options that need no data, and settles Optimizer::automatic.
Optimizer check_options(const FitOptions& options);

struct Run {
  FitResult result;
  formula::Spec final_loss;
};

/// `optimizer` is what check_options gave.
Run run_epochs(Learner& learner, const Task& task, Optimizer optimizer, const FitOptions& options);

}  // namespace losskit::train
