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
};

/// Trains the recipe's model on the setup's rows. Progress goes on from the fraction `done`.
FitResult follow(const Recipe& recipe, const Setup& setup, double done);

/// Runs `train`. Afterwards the module has its modes back and no gradients, and if `train` threw,
/// its old values too.
FitResult guarded(torch::nn::Module& module, const std::function<FitResult()>& train);

/// As FitResult::row_weights, for one set of the engine's task and the loss `spec`.
at::Tensor row_weights(engine::Engine& engine, std::size_t set, const formula::Spec& spec);

}  // namespace losskit::train
