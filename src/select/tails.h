// Tells a regression's wrong targets from a real tail, by held-out residuals. Large values are real
// unless there is evidence against them: they lie further out than any plausible tail reaches, and
// the features do not say where they are.
#pragma once

#include <span>
#include <vector>

namespace losskit::select {

/// One output on the held-out rows, in standardised units.
struct HeldOutColumn {
  std::vector<double> targets;
  std::vector<double> weights;
  /// The rows count for this many independent ones.
  double independent_rows;
  /// Of the network that fits the bulk of the rows best.
  std::vector<double> residuals{};
  /// Of networks that aim at the mean, and so try to predict the large values too.
  std::vector<std::vector<double>> residuals_of_means{};
};

/// The size of residual above which targets are errors; infinite if none are.
double find_cut_off(const HeldOutColumn& column);

}  // namespace losskit::select
