// The spec "ce". It takes the logits z, and so keeps its gradient where they saturate.
#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/softmax.h"

namespace losskit::formula {

/// On a softmax.
///   term = -Σ t log p     ∂/∂z = p Σ t - t
struct CrossEntropy {
  static constexpr std::string_view name = "ce";
  static constexpr Family family = Family::row;
  static constexpr Form form = Form::unlisted;
  static constexpr bool is_cross_entropy = true;
  static constexpr bool takes_logits = true;
  static constexpr TorchLoss torch_loss{TorchLoss::Op::cross_entropy};
  static constexpr auto parameters = kNoParameters;

  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row) {
    const auto softmax = softmax_of(row);
    const T mass = row.sum([](const T&, const T& t, const T&) { return t; });
    return RowTerm{softmax.cross_entropy(row, mass), [=](const T& z, const T& t, const T&) {
                     return Gradient<T>{
                         softmax.pull_back(z, -t, -mass),
                         where((t == 0) & (z == -kInfinity), 0, -softmax.logarithm(z))};
                   }};
  }
};

/// On the sigmoid p of x.
///   term = log(1 + exp x) - t x     ∂/∂x = p - t
template <class T>
LOSSKIT_HOST_DEVICE PairTerm<T> logistic_loss(const T& x, const T& t) {
  // Mirrored, so that the exponential cannot overflow.
  const T size = magnitude(x);
  const T miss = where(x < 0, t, 1 - t);
  const T small = exp(-size);
  const T in_size = miss - small / (1 + small);
  return {influence_of(miss, size) + log1p(small), {where(x < 0, -in_size, in_size), -x}};
}

/// On a sigmoid of slope × z. A slope of 2 makes that (1 + tanh z)/2.
struct LogisticCrossEntropy {
  static constexpr std::string_view name = CrossEntropy::name;
  static constexpr Family family = Family::pair;
  static constexpr Form form = Form::logistic;
  static constexpr bool is_cross_entropy = true;
  static constexpr bool takes_logits = true;
  static constexpr std::array parameters{Parameter{"slope", Domain::positive, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static PairTerm<T> evaluate(const T& z, const T& t, const T& slope) {
    const PairTerm<T> term = logistic_loss(T(slope * z), t);
    return {term.value, {slope * term.gradient.input, term.gradient.target}};
  }
};

}  // namespace losskit::formula
