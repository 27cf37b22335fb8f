// What the losses of probabilities share. The clamps that keep them finite at probability 0 are
// those of torch's binary_cross_entropy.
#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

inline constexpr double kLowestLog = -100;
inline constexpr double kSmallestDenominator = 1e-12;

template <class T>
LOSSKIT_HOST_DEVICE auto is_outside_unit_interval(const T& x) {
  return (x < 0) | (x > 1);
}

/// One class's part of a term. The derivative in y is in_probability + in_logarithm/y. Apart, the
/// two stay finite where y underflows.
template <class T>
struct ProbabilityTerm {
  T value;
  T in_logarithm;
  T in_probability;
  T in_target;
};

/// The base of a loss that sums a part for each class probability. It has a ProbabilityTerm
/// `of_class(y, log y, t, parameters...)`. Where t is 0, that must be linear in y.
template <class Formula>
struct OfProbabilities {  // NOLINT(bugprone-crtp-constructor-accessibility): never constructed
  static constexpr Family family = Family::summed_pair;
  static constexpr std::string_view requirement =
      "input must be probabilities in [0, 1] and target must not be negative; for logits, use "
      "classification_loss";

  template <class T>
  LOSSKIT_HOST_DEVICE static auto rejects(const T& y, const T& t) {
    return is_outside_unit_interval(y) | (t < 0);
  }

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t,
                                                  const auto&... parameters) {
    const ProbabilityTerm<T> part =
        Formula::of_class(y, log_at_least(y, kLowestLog), t, parameters...);
    return {part.value,
            {part.in_probability + part.in_logarithm / at_least(y, kSmallestDenominator),
             part.in_target}};
  }
};

}  // namespace losskit::formula
