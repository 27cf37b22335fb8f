#pragma once

#include "losskit/formula/math.h"

namespace losskit::formula {

/// The softmax p of a Row whose input holds logits z.
template <class T>
class Softmax {
 public:
  template <class Row>
  LOSSKIT_HOST_DEVICE explicit Softmax(const Row& row)
      : largest_(row.max([](const T& z, const T&, const T&) { return z; })),
        normaliser_(row.sum([&](const T& z, const T&, const T&) { return exp(z - largest_); })),
        log_normaliser_(log(normaliser_)),
        inverse_(1 / normaliser_) {}

  [[nodiscard]] LOSSKIT_HOST_DEVICE T probability(const T& z) const {
    return exp(z - largest_) * inverse_;
  }

  [[nodiscard]] LOSSKIT_HOST_DEVICE T logarithm(const T& z) const {
    return z - largest_ - log_normaliser_;
  }

  /// -Σ t log p, where `mass` is Σ t. A class whose target is 0 adds nothing, even at -∞.
  template <class Row>
  [[nodiscard]] LOSSKIT_HOST_DEVICE T cross_entropy(const Row& row, const T& mass) const {
    const T gaps = row.sum(
        [&](const T& z, const T& t, const T&) { return where(t == 0, 0, t * (largest_ - z)); });
    return gaps + mass * log_normaliser_;
  }

  /// From the derivative in an output's log p to that in its logit. `total` is the row's sum of the
  /// former.
  [[nodiscard]] LOSSKIT_HOST_DEVICE T pull_back(const T& z, const T& in_logarithm,
                                                const T& total) const {
    return in_logarithm - exp(z - largest_) * (inverse_ * total);
  }

 private:
  T largest_, normaliser_, log_normaliser_, inverse_;
};

/// A kind of Row that has a softmax of its own overloads this.
template <class Row>
LOSSKIT_HOST_DEVICE Softmax<typename Row::Number> softmax_of(const Row& row) {
  return Softmax<typename Row::Number>(row);
}

}  // namespace losskit::formula
