#pragma once

#include "kernels/totals.h"
#include "losskit/formula/log_exp.h"

namespace losskit::train {

struct MeanLoss {
  double value;
  double gradient_scale;  // turns the gradient sums into the gradient
};

/// `pass(offset)` gives the Totals of all the terms. τ is 0 unless the loss is log_exp, which
/// starts from the last evaluation's `offset`, since that nearly always still serves.
template <class Pass>
LOSSKIT_HOST_DEVICE MeanLoss mean_loss(Pass pass, double terms, double tau, double& offset) {
  using formula::LogExp;
  Totals totals = pass(offset);
  if (tau == 0) {
    return {totals.value / terms, 1 / terms};
  }

  const double best_offset = LogExp::offset(totals.smallest_norm, totals.largest_norm, tau);
  if (LogExp::offset(totals.smallest_norm - offset, totals.largest_norm - offset, tau) != 0) {
    offset = best_offset;
    totals = pass(offset);
  }
  const double value = LogExp::pool(totals.value / terms, totals.mass / terms, offset, tau);
  offset = best_offset;
  return {value, 1 / totals.mass};
}

}  // namespace losskit::train
