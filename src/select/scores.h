// How good predictions of held-out rows are, whichever loss made them and whatever is wrong with
// some of the targets.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace losskit::select {

struct Score {
  double rank = HUGE_VAL;  // lower is better
  /// The fraction misclassified, or the root mean square error with outliers cut off.
  double error = 0;
  double sharpening = 1;  // the factor on a classifier's logits that calibrates them
};

/// Ranks by the log loss, at the temperature and the rate of wrong labels that suit the logits
/// [N, outputs] best. It is smoother than the error rate, and unlike the plain log loss it does not
/// favour the cross-entropy for being the only loss that aims at probabilities.
Score score_logits(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& weights);

/// Ranks regressors against each other by their root mean square error, with each residual cut off
/// at six of the smallest robust deviation that any has reached.
///
/// No loss can predict true outliers. So if another regressor does much better under a wider
/// cut-off, the rows that this one has given up on are part of the pattern, and count against it.
class ResidualJudge {
 public:
  /// `weights` is empty or has one for each row. `unit` is that of the residuals, in the target's.
  ResidualJudge(std::span<const float> weights, double unit) : weights_(weights), unit_(unit) {
    best_wide_errors_.fill(HUGE_VAL);
  }

  /// Takes residuals [N, outputs], and returns their entry's number. It may change the scores of
  /// earlier entries.
  std::size_t enter(std::vector<float> residuals);
  Score score(std::size_t number);

 private:
  static constexpr std::array kWideCutOffs{0.5, 2.0, 8.0, 32.0, 1e30};
  using WideErrors = std::array<double, kWideCutOffs.size()>;

  struct Entry {
    std::vector<float> residuals;
    WideErrors wide_errors{};
    double cut_off = 0;  // that `error` was last taken at
    double error = 0;
  };

  [[nodiscard]] double error(std::span<const float> residuals, double cut_off) const;

  std::span<const float> weights_;
  double unit_;
  std::vector<Entry> entries_;
  double smallest_deviation_ = HUGE_VAL;
  WideErrors best_wide_errors_{};
};

}  // namespace losskit::select
