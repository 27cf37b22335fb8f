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

/// The base of a loss that sums a part for each class probability. Where the target is 0, that part
/// must be linear in y.
struct OfProbabilities {
  static constexpr Family family = Family::summed_pair;
  static constexpr bool has_label_form = true;
  static constexpr std::string_view requirement =
      "input must be probabilities in [0, 1] and target must not be negative; for logits, use "
      "classification_loss";

  template <class T>
  LOSSKIT_HOST_DEVICE static auto rejects(const T& y, const T& t) {
    return is_outside_unit_interval(y) | (t < 0);
  }
};

/// max(log p, -100)
template <class T>
LOSSKIT_HOST_DEVICE T clamped_log(const T& p) {
  const auto zero = p == 0;
  return where(zero, kLowestLog, at_least(log(where(zero, 1, p)), kLowestLog));
}

/// max(log(1 - p), -100). Below 1, rounding keeps the logarithm above the clamp.
template <class T>
LOSSKIT_HOST_DEVICE T clamped_log_complement(const T& p) {
  const auto one = p == 1;
  return where(one, kLowestLog, log1p(where(one, 0, -p)));
}

}  // namespace losskit::formula
