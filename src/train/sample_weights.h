#pragma once

#include "train/learner.h"

namespace losskit::train {

/// Gives a task's rows their weights, with a mean of 1 over the training rows, and leaves out those
/// whose weight is 0. `given` may be undefined.
///
/// With `merges`, equal training rows become one with their total weight, unless most rows are
/// repeats. Then a cross-validation cannot see a row on both sides, and a weight of 2 gives exactly
/// the result of a row given twice.
void weigh_rows(Task& task, const at::Tensor& given, bool merges);

/// Over the last axis, which runs over rows. `weights` may be undefined.
inline at::Tensor weighted_mean(const at::Tensor& x, const at::Tensor& weights) {
  return weights.defined() ? x.mul(weights.to(x.device())).sum(-1).div(weights.sum().item())
                           : x.mean(-1);
}

}  // namespace losskit::train
