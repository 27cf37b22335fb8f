// Chooses among recipes by cross-validation. docs/choosing.md gives the method.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "train/fit.h"

namespace losskit::select {

/// The losses that "auto" and `losskit compare` try, for an output layer or, with none, for a
/// classifier whose layer is left to each loss.
std::vector<std::string> candidate_losses(std::optional<engine::OutputLayer> layer);

inline constexpr double kShareOfSearch = 0.9;  // of a fit's progress

struct Choice {
  train::Recipe recipe;  // its schedule ends at its best round
  /// Those with the chosen activation, the best first.
  std::vector<LossCandidate> candidates;
  double baseline_error = std::numeric_limits<double>::quiet_NaN();
};

/// The recipes have one activation, or two with ReLU last. It leaves the recipes' models with the
/// parameters that they came with.
Choice search(std::vector<train::Recipe> recipes, const train::Setup& setup);

}  // namespace losskit::select
