// How good predictions of held-out rows are, whichever loss made them and whatever is wrong with
// some of the targets. Lower is better.
#pragma once

#include <ATen/core/Tensor.h>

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

/// The root mean square of the residuals, each cut off at a multiple of `deviation`.
double score_residuals(const at::Tensor& residuals, double deviation, const at::Tensor& weights);

}  // namespace losskit::studies
