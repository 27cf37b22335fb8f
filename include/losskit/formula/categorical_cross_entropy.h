#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Cross-entropy of a sample's class probabilities. Silva et al., eq. 5.
///   term = -Σ t log y     -∂/∂y = t/y
struct CategoricalCrossEntropy : OfProbabilities {
  static constexpr std::string_view name = "categorical_cross_entropy";
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t) {
    const T surprise = -clamped_log(y);
    return {t * surprise, {-t / at_least(y, kSmallestDenominator), surprise}};
  }
};

}  // namespace losskit::formula
