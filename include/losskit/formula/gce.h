#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"

namespace losskit::formula {

/// Generalised cross-entropy, for noisy labels. For logits, use `classification_loss`.
///   term:   Σ t (1 - y^q)/q
///   -∂/∂y:  t y^(q-1)
///   source: Zhang and Sabuncu (2018), eq. 6
///   q:      Positive. Near 0 it gives the cross-entropy, and 1 the absolute error.
struct Gce : OfProbabilities<Gce> {
  static constexpr std::string_view name = "gce";
  static constexpr std::array parameters{Parameter{"q", Domain::positive, 0.7}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ProbabilityTerm<T> of_class(const T& /*y*/, const T& log_y, const T& t,
                                                         const T& q) {
    const T exponent = q * log_y;
    const T shortfall = expm1(exponent) * (-1 / q);
    return {t * shortfall, -t * exp(exponent), 0, shortfall};
  }

  static double label_exponent(double q) { return q; }
};

}  // namespace losskit::formula
