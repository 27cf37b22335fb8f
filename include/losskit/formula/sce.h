#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Symmetric cross-entropy, for noisy labels. For logits, use `classification_loss`.
///   term:   -Σ (α t log y + β y max(log t, -4))
///   -∂/∂y:  α t/y + β max(log t, -4)
///   source: Wang et al. (2019)
///   alpha:  The weight of the cross-entropy.
///   beta:   The weight of the reverse cross-entropy.
///
/// This is the paper's eq. 7, with its log 0 = -4.
struct Sce : OfProbabilities<Sce> {
  static constexpr std::string_view name = "sce";
  static constexpr std::array parameters{Parameter{"alpha", Domain::non_negative, 0.1},
                                         Parameter{"beta", Domain::non_negative, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ProbabilityTerm<T> of_class(const T& y, const T& log_y, const T& t,
                                                         const T& alpha, const T& beta) {
    constexpr double kSmallestTarget = 0.018315638888734179;  // exp(-4)
    const T floored = at_least(t, kSmallestTarget);
    const T forward = -alpha * log_y;
    const T reverse = -beta * log(floored);
    return {t * forward + y * reverse, -alpha * t, reverse,
            forward - where(t < kSmallestTarget, 0, beta * y / floored)};
  }
};

}  // namespace losskit::formula
