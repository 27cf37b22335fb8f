#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Cross-entropy of one probability. Silva et al., eq. 14 and 17.
///   term = -t log y - (1 - t) log(1 - y)     -∂/∂y = r/(y(1 - y))
struct BinaryCrossEntropy {
  static constexpr std::string_view name = "binary_cross_entropy";
  static constexpr Family family = Family::pair;
  static constexpr auto parameters = kNoParameters;
  static constexpr std::string_view requirement =
      "input and target must be probabilities in [0, 1]; for logits, use classification_loss";

  template <class T>
  LOSSKIT_HOST_DEVICE static auto rejects(const T& y, const T& t) {
    return is_outside_unit_interval(y) | is_outside_unit_interval(t);
  }

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t) {
    const T log_yes = clamped_log(y);
    const T log_no = clamped_log_complement(y);
    return {(t - 1) * log_no - t * log_yes,
            {(y - t) / at_least(y * (1 - y), kSmallestDenominator), log_no - log_yes}};
  }
};

}  // namespace losskit::formula
