// How good predictions of held-out rows are, whichever loss made them and whatever is wrong with
// some of the targets. Lower is better.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cmath>
#include <utility>

namespace losskit::studies {

struct ClassScore {
  double score;
  double error;
  double sharpening;  // the factor on the logits that gave the score
};

/// The log loss, at the temperature and the rate of wrong labels that suit the logits [N, outputs]
/// best. It is smoother than the error rate, and unlike the plain log loss it does not favour the
/// cross-entropy for being the only loss that aims at probabilities.
ClassScore score_logits(const at::Tensor& logits, const at::Tensor& labels,
                        const at::Tensor& weights);

/// Scores regressors against each other by their root mean square error, with each residual cut off
/// at six of the smallest robust deviation that any has reached.
///
/// No loss can predict true outliers. So if another regressor does much better under a wider
/// cut-off, the rows that this one has given up on are part of the pattern, and count against it.
class ResidualJudge {
 public:
  /// In units of the targets' scale.
  static constexpr std::array kWideCutOffs{0.5, 2.0, 8.0, 32.0, 1e30};

  struct Entry {
    at::Tensor residuals{};
    double deviation = 1;
    std::array<double, kWideCutOffs.size()> wide_errors{};
  };

  explicit ResidualJudge(at::Tensor weights) : weights_(std::move(weights)) {
    best_wide_errors_.fill(HUGE_VAL);
  }

  /// Takes residuals [N, outputs]. It may change the scores of earlier entries.
  Entry enter(const at::Tensor& residuals);
  [[nodiscard]] double score(const Entry& entry) const;

 private:
  [[nodiscard]] double error(const at::Tensor& residuals, double cut_off) const;

  at::Tensor weights_;
  double smallest_deviation_ = HUGE_VAL;
  std::array<double, kWideCutOffs.size()> best_wide_errors_{};
};

}  // namespace losskit::studies
