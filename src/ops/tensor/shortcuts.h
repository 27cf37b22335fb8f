// Forms of the formulas' helpers that take fewer passes over memory. They apply only to an eager
// Graph: some have the wrong derivative at a point, and a compiler fuses the plain forms anyway.
#pragma once

#include "losskit/formula/formula.h"
#include "ops/tensor/expr.h"

namespace losskit::ops {

LOSSKIT_API Expr clamp_between(const Expr& x, const Expr& lowest, const Expr& highest);

// These overload those of formula/math.h.
template <class Limit>
Expr at_most(const Expr& x, const Limit& limit) {
  return clamp_between(x, -formula::kInfinity, limit);
}
template <class Limit>
Expr at_least(const Expr& x, const Limit& limit) {
  return clamp_between(x, limit, formula::kInfinity);
}
LOSSKIT_API Expr sign(const Expr& x);
LOSSKIT_API Expr magnitude(const Expr& x);
LOSSKIT_API Expr with_sign_of(const Expr& x, const Expr& size);
LOSSKIT_API Expr log_at_least(const Expr& x, double floor);
LOSSKIT_API Expr log1p_at_least(const Expr& x, double floor);
LOSSKIT_API Expr influence_of(const Expr& weight, const Expr& r);
LOSSKIT_API Expr atanh_remainder(const Expr& z_squared);

/// Overloads that of formula/cross_entropy.h.
LOSSKIT_API formula::PairTerm<Expr> logistic_loss(const Expr& x, const Expr& t);

/// factor × gradient, with the factor joined to the smallest tensors that the gradient is made of.
Expr scaled(const Expr& factor, const Expr& gradient);

/// where(hidden, 0, x), likewise.
Expr masked(const Expr& hidden, const Expr& x);

/// Whether the condition holds anywhere. A NaN may hide that it does.
Expr anywhere(const Expr& condition);

}  // namespace losskit::ops
