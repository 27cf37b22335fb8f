// The sums over a loss's terms, and the numbers that follow from them for its gradients.
#pragma once

#include "losskit/formula/log_exp.h"
#include "losskit/formula/math.h"

namespace losskit {

/// Over the terms whose weight is not zero.
struct Totals {
  double value = 0;
  bool rejected = false;
  // Family::log_mean only:
  double mass = 0;
  double smallest_norm = formula::kInfinity;
  double largest_norm = -formula::kInfinity;

  /// A NaN is never the smallest or the largest.
  LOSSKIT_HOST_DEVICE void add(const Totals& other) {
    value += other.value;
    rejected = rejected || other.rejected;
    mass += other.mass;
    smallest_norm = formula::at_most(smallest_norm, other.smallest_norm);
    largest_norm = formula::at_least(largest_norm, other.largest_norm);
  }
};

struct Factors {
  double scale = 1;     // multiplies every gradient
  double offset = 0;    // subtracted from s, in Family::log_mean
  double baseline = 0;  // subtracted from a term to give its weight's gradient

  /// With nothing to average, the mean is 0.
  LOSSKIT_HOST_DEVICE void divide_by(double divisor) { scale = divisor == 0 ? 0 : 1 / divisor; }

  /// Returns the value of a log-mean loss, and turns `scale` into the one that its gradients need.
  LOSSKIT_HOST_DEVICE double pool(const Totals& totals, double tau) {
    const double per_weight = scale;
    const double mass = totals.mass * per_weight;
    baseline = totals.value * per_weight;
    // An infinite s leaves nothing to normalise by; its infinite gradient must show.
    scale = std::isinf(mass) || mass == 0 ? per_weight : per_weight / mass;
    return per_weight == 0 ? 0 : formula::LogExp::pool(baseline, mass, offset, tau);
  }
};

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

}  // namespace losskit
