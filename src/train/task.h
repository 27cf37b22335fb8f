// Checks the data of a fit, and sets an Mlp's scaling from it.
#pragma once

#include "losskit/fit.h"
#include "train/learner.h"

namespace losskit::train {

/// `features` and `targets` have passed check_rows.
Task make_task(const at::Tensor& features, const at::Tensor& targets, Output output,
               std::int64_t outputs, const FitOptions& options, bool allow_missing = false);

/// With the features as the network's inputs.
Task make_task(const MlpImpl& model, const at::Tensor& features, const at::Tensor& targets,
               const FitOptions& options);

/// Fits the model's scaling if it has none, and gives the task that of the targets.
void settle_scaling(const MlpImpl& model, Task& task, const FitOptions& options);

}  // namespace losskit::train
