#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Symmetric cross-entropy, for noisy labels. Wang et al. (2019), eq. 7, with their log 0 = -4.
///   term = -Σ (α t log y + β y max(log t, -4))     -∂/∂y = α t/y + β max(log t, -4)
struct Sce : OfProbabilities {
  static constexpr std::string_view name = "sce";
  static constexpr std::array parameters{Parameter{"alpha", Domain::non_negative, 0.1},
                                         Parameter{"beta", Domain::non_negative, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t, const T& alpha,
                                                  const T& beta) {
    constexpr double kSmallestTarget = 0.018315638888734179;  // exp(-4)
    const T floored = at_least(t, kSmallestTarget);
    const T forward = -alpha * clamped_log(y);
    const T reverse = -beta * log(floored);
    return {t * forward + y * reverse,
            {reverse - alpha * t / at_least(y, kSmallestDenominator),
             forward - where(t < kSmallestTarget, 0, beta * y / floored)}};
  }
};

}  // namespace losskit::formula
