#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Generalised cross-entropy, for noisy labels. Zhang and Sabuncu (2018), eq. 6.
///   term = Σ t (1 - y^q)/q     -∂/∂y = t y^(q-1)
/// q → 0 gives the cross-entropy, and q = 1 the absolute error.
struct Gce : OfProbabilities {
  static constexpr std::string_view name = "gce";
  static constexpr std::array parameters{Parameter{"q", Domain::positive, 0.7}};

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& y, const T& t, const T& q) {
    const T exponent = q * clamped_log(y);
    const T shortfall = expm1(exponent) * (-1 / q);
    return {t * shortfall, {-t * exp(exponent) / at_least(y, kSmallestDenominator), shortfall}};
  }
};

}  // namespace losskit::formula
