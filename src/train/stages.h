// fit, with its loss and weight decay settled by the layer to the right.
#pragma once

#include <functional>
#include <vector>

#include "losskit/fit.h"
#include "train/learner.h"
#include "train/loop.h"

namespace losskit::train {

/// A run of L-BFGS, from where the last one ended.
struct Stage {
  TrainingLoss loss;
  double weight_decay;
  std::int64_t epochs;
};

using Trainer = std::function<Run(const Task&, Optimizer, const FitOptions&)>;

/// Whether weight decay has shrunk the first layer to the saddle at 0, which descent cannot leave.
/// A stage then starts again from the initial weights. Both are parameter vectors.
bool has_collapsed(const Architecture& architecture, std::span<const double> parameters,
                   std::span<const double> initial);

/// Runs the stages as one fit, and leaves the last one's settings in the task.
Run run_stages(const MlpImpl& model, const std::vector<Stage>& stages, Task& task,
               const FitOptions& options, const Trainer& run);

struct Recipe {
  std::vector<Stage> stages;
  /// The loss of the last stage, before its scale followed the data.
  TrainingLoss loss;
  std::vector<LossCandidate> candidates;
  /// Multiplies a classifier's logits, so that its probabilities match how often it is right.
  double sharpening = 1;
};

/// Gets the model once its scaling is set.
using Planner = std::function<Recipe(const MlpImpl&, const Task&, const FitOptions&)>;

inline constexpr std::string_view kAutomaticLoss = "auto";

inline constexpr double kShareOfSearch = 0.9;  // of the progress

inline bool asks_for_search(const FitOptions& options) {
  return options.loss == kAutomaticLoss || options.tune;
}

/// Sets the model's scaling and calls the planner, as fit_planned would, but does not train.
Recipe plan_only(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
                 const FitOptions& options, const Planner& planner);

/// `planner` is called only if the options ask for a search.
FitResult fit_planned(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
                      const FitOptions& options, const Planner& planner);

}  // namespace losskit::train
