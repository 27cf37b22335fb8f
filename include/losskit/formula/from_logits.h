#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// The softmax of a row of logits.
template <class T>
struct Softmax {
  template <class Row>
  LOSSKIT_HOST_DEVICE explicit Softmax(const Row& row)
      : largest(row.max([](const T& z, const T&, const T&) { return z; })),
        normaliser(row.sum([&](const T& z, const T&, const T&) { return exp(z - largest); })) {}

  /// How far a logit lies below the largest. A class whose target is 0 adds nothing, even at -∞.
  [[nodiscard]] LOSSKIT_HOST_DEVICE T gap(const T& z, const T& t) const {
    return where((t == 0) & (z == -kInfinity), 0, largest - z);
  }

  T largest;
  T normaliser;
};

/// "ce" on a softmax. It takes the logits z, and so keeps its gradient where they saturate.
///   term = -Σ t log p     ∂/∂z = p Σ t - t
struct SoftmaxCrossEntropy {
  static constexpr std::string_view name = "softmax_ce";
  static constexpr Family family = Family::row;
  static constexpr Form form = Form::unlisted;
  static constexpr auto parameters = kNoParameters;

  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row) {
    const Softmax<T> softmax(row);
    const T mass = row.sum([](const T&, const T& t, const T&) { return t; });
    const T gaps = row.sum([&](const T& z, const T& t, const T&) { return t * softmax.gap(z, t); });
    const T logarithm = log(softmax.normaliser);
    const T share = mass / softmax.normaliser;
    return RowTerm{gaps + mass * logarithm, [=](const T& z, const T& t, const T&) {
                     return Gradient<T>{exp(z - softmax.largest) * share - t,
                                        softmax.gap(z, t) + logarithm};
                   }};
  }
};

/// "ce" on a sigmoid of x = slope × z. A slope of 2 makes that (1 + tanh z)/2.
///   term = log(1 + exp x) - t x     ∂/∂z = slope (p - t)
struct LogisticCrossEntropy {
  static constexpr std::string_view name = "logistic_ce";
  static constexpr Family family = Family::pair;
  static constexpr Form form = Form::unlisted;
  static constexpr std::array parameters{Parameter{"slope", Domain::positive, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& z, const T& t, const T& slope) {
    // Mirrored, so that the exponential cannot overflow.
    const T x = slope * z;
    const auto positive = x > 0;
    const T size = where(positive, x, -x);
    const T miss = where(positive, 1 - t, t);
    const T small = exp(-size);
    const T in_size = slope * (miss - small / (1 + small));
    return {influence_of(miss, size) + log1p(small), {where(positive, in_size, -in_size), -x}};
  }
};

}  // namespace losskit::formula
