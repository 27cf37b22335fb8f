#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Cross-entropy of a sample's class probabilities. Silva et al., eq. 5.
///   term = -Σ t log y     -∂/∂y = t/y
struct CategoricalCrossEntropy {
  static constexpr std::string_view name = "categorical_cross_entropy";
  static constexpr Family family = Family::row;
  static constexpr bool separable = true;
  static constexpr auto parameters = kNoParameters;
  static constexpr std::string_view requirement =
      "input must be probabilities in [0, 1] and target must not be negative; for logits, use "
      "classification_loss";

  template <class T>
  static auto rejects(const T& y, const T& t) {
    return is_outside_unit_interval(y) | (t < 0);
  }

  template <class Row, class T = typename Row::Number>
  static auto evaluate(const Row& row) {
    const T value = row.sum([](const T& y, const T& t, const T&) { return -t * clamped_log(y); });
    return RowTerm{value, [](const T& y, const T& t, const T&) {
                     return Gradient<T>{-t / at_least(y, kSmallestDenominator), -clamped_log(y)};
                   }};
  }
};

}  // namespace losskit::formula
