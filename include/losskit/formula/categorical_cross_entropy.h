#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Cross-entropy of class probabilities. For logits, use `classification_loss`.
///   term:   -Σ t log y
///   -∂/∂y:  t/y
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 5
struct CategoricalCrossEntropy : OfProbabilities<CategoricalCrossEntropy> {
  static constexpr std::string_view name = "categorical_cross_entropy";
  static constexpr bool is_cross_entropy = true;
  static constexpr auto parameters = kNoParameters;

  template <class T>
  LOSSKIT_HOST_DEVICE static ProbabilityTerm<T> of_class(const T& /*y*/, const T& log_y,
                                                         const T& t) {
    return {-t * log_y, -t, 0, -log_y};
  }
};

}  // namespace losskit::formula
