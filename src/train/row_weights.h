#pragma once

#include "formula/spec.h"
#include "train/learner.h"

namespace losskit::train {

/// As FitResult::row_weights, for all rows of the task's features. The module must be in eval mode.
at::Tensor row_weights(const ModuleFunctions& functions, const Task& task,
                       const formula::Spec& spec, at::Device device);

}  // namespace losskit::train
