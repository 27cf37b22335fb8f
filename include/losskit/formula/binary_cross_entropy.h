#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Cross-entropy of single probabilities. For logits, use `classification_loss`.
///   term:   -t log y - (1 - t) log(1 - y)
///   -∂/∂y:  r/(y(1 - y))
///   source: Silva, Marques de Sá and Alexandre (2008), eq. 14 and 17
struct BinaryCrossEntropy {
  static constexpr std::string_view name = "binary_cross_entropy";
  static constexpr Family family = Family::pair;
  static constexpr bool is_cross_entropy = true;
  static constexpr TorchLoss torch_loss{TorchLoss::Op::binary_cross_entropy};
  static constexpr auto parameters = kNoParameters;
  static constexpr std::string_view requirement =
      "input and target must be probabilities in [0, 1]; for logits, use classification_loss";

  template <class T>
  LOSSKIT_HOST_DEVICE static auto rejects(const T& y, const T& t) {
    return is_outside_unit_interval(y) | is_outside_unit_interval(t);
  }

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t) {
    const T log_yes = log_at_least(y, kLowestLog);
    const T log_no = log1p_at_least(T(-y), kLowestLog);
    return {(t - 1) * log_no - t * log_yes,
            {(y - t) / at_least(y * (1 - y), kSmallestDenominator), log_no - log_yes}};
  }
};

}  // namespace losskit::formula
