// The folds of a cross-validation on a task's training rows.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <deque>

#include "train/fused/packed_rows.h"
#include "train/learner.h"

namespace losskit::studies {

struct Fold {
  train::PackedRows training;
  train::PackedRows held_out;
  std::int64_t first_held_out;  // its place among the held-out rows of all folds
};

struct Folds {
  Folds(const MlpImpl& model, const train::Task& task, std::uint64_t seed);

  std::deque<Fold> all;
  /// Labels [N] or standardised targets [N, outputs] of the held-out rows, fold after fold.
  at::Tensor targets;
  at::Tensor weights;  // of those rows; undefined if all are 1
};

}  // namespace losskit::studies
