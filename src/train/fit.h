// Trains one model, once all has been decided.
#pragma once

#include <functional>

#include "engine/task.h"
#include "losskit/fit.h"
#include "train/schedule.h"
#include "train/setup.h"

namespace losskit::train {

/// All that a search decides.
struct Recipe {
  Mlp model;  // with its activation, its output layer and its initial weights
  engine::Coding coding;
  engine::TrainingLoss loss;
  Schedule schedule;
  /// Multiplies a classifier's logits, so that its probabilities match how often it is right.
  double sharpening = 1;
  /// If given, a regressor's outputs are shifted to the mean of their targets, leaving out those
  /// whose residuals are larger than these.
  std::vector<double> cut_offs{};
};

/// Trains the recipe's model on the setup's rows. Progress goes on from the fraction `done`.
FitResult follow(const Recipe& recipe, const Setup& setup, double done);

/// Runs `train`. Afterwards the module has its modes back and no gradients, and if `train` threw,
/// its old values too.
FitResult guarded(torch::nn::Module& module, const std::function<FitResult()>& train);

/// As FitResult::row_weights, by the loss `spec`.
at::Tensor row_weights(engine::Engine& engine, const data::Dataset& rows,
                       const formula::Spec& spec);

}  // namespace losskit::train
