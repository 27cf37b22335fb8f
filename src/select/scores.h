// How good predictions of held-out rows are, whichever loss made them and whatever is wrong with
// some of the targets.
#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "data/dataset.h"
#include "engine/training_loss.h"
#include "model/scaling.h"
#include "select/tails.h"

namespace losskit::select {

struct Score {
  double rank = HUGE_VAL;  // lower is better
  /// The fraction misclassified, or the root mean square error in the target's units.
  double error = 0;
  /// The same without the targets that were taken for errors.
  double trimmed_error = 0;
  double sharpening = 1;  // the factor on a classifier's logits that calibrates them
};

/// The error of always predicting the commonest class, or the mean.
double baseline_error(const data::Dataset& dataset);

/// Ranks by the log loss, at the temperature and the rate of wrong labels that suit the logits
/// [N, outputs] best. It is smoother than the error rate, and unlike the plain log loss it does not
/// favour the cross-entropy for being the only loss that aims at probabilities.
Score score_logits(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& weights);

/// Ranks regressors by their residuals [rows, outputs] on the held-out rows.
///
/// A loss that the user has named is its own judge. Among several, the aim is the mean: they are
/// ranked by the squared error, without the targets that tails.h finds to be errors. A robust loss
/// aims elsewhere if the rest is skewed, so its predictions are first shifted to the rest's mean.
class ResidualJudge {
 public:
  /// Residuals are in the units of `scaling`. `named` may be null.
  ResidualJudge(const data::Dataset& held_out, double independent_rows, const Scaling& scaling,
                const engine::TrainingLoss* named, bool moves_scale);

  /// Returns the entry's number.
  std::size_t enter(std::vector<float> residuals, bool is_least_squares);
  /// Decides anew which targets are errors. It may change the scores of all entries.
  void weigh_evidence();
  const Score& score(std::size_t number);

  /// For each output, the size of residual above which a target is an error, in the target's units.
  [[nodiscard]] std::vector<double> cut_offs() const;

 private:
  struct Entry {
    std::vector<float> residuals;
    bool is_least_squares;
    double deviation;
    std::optional<Score> score{};
  };

  [[nodiscard]] std::vector<double> column_of(const Entry& entry, std::size_t output) const;
  [[nodiscard]] double named_loss(const Entry& entry) const;

  std::vector<double> scale_;
  at::Tensor targets_;  // standardised
  at::Tensor weights_;
  const engine::TrainingLoss* named_;
  bool moves_scale_;
  std::vector<HeldOutColumn> columns_;
  std::vector<double> cut_offs_;
  std::vector<Entry> entries_;
  std::size_t tightest_ =
      0;  // the entry with the smallest deviation when evidence was last weighed
};

}  // namespace losskit::select
