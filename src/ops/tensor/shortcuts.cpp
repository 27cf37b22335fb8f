#include "ops/tensor/shortcuts.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "losskit/formula/cross_entropy.h"

namespace losskit::ops {
namespace {

using formula::kInfinity;
using Kind = Node::Kind;

double largest_number(const Graph& graph) {
  return graph.is_in_float() ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
}

bool is_small(const Expr& x) { return x.extent() != Extent::element; }

/// Whether x is a multiple of exp(-k u²), and so finite.
bool is_bell(const Expr& x) {
  if (x.node().kind != Kind::exp) {
    return false;
  }
  const Node exponent = x.operand(0).node();
  const Node square = exponent.kind == Kind::affine && exponent.a < 0 && exponent.b == 0
                          ? x.operand(0).operand(0).node()
                          : Node{};
  return square.kind == Kind::product && square.operands[0] == square.operands[1];
}

// NOLINTBEGIN(misc-no-recursion): as deep as the choices are nested

/// Whether each element is merely chosen from among small tensors.
bool is_chosen(const Expr& x) {
  return is_small(x) ||
         (x.node().kind == Kind::choice && is_chosen(x.operand(1)) && is_chosen(x.operand(2)));
}

/// The change must leave 0 as it is.
template <class Change>
Expr change_choices(const Expr& x, const Change& change) {
  if (is_small(x)) {
    return x.is(0) ? x : settled(change(x));
  }
  return where(x.operand(0), change_choices(x.factor() * x.operand(1), change),
               change_choices(x.factor() * x.operand(2), change));
}

bool is_masked_by_rows(const Expr& x) {
  return x.node().kind == Kind::choice && x.operand(1).is(0) && is_small(x.operand(0));
}

Expr times_small(const Expr& small, const Expr& x) {
  const auto times = [&](const Expr& each) {
    return each.is_known() ? small * each : settled(small * each.factor()) * each.without_factor();
  };
  return is_chosen(x) ? change_choices(x, times) : times(x);
}

}  // namespace

Expr scaled(const Expr& factor, const Expr& gradient) {
  if (!gradient.is_eager() || !is_small(factor) || is_small(gradient)) {
    return factor * gradient;
  }
  const Expr whole = factor * gradient.factor();
  const Node node = gradient.node();
  if (is_masked_by_rows(gradient)) {
    return masked(gradient.operand(0), scaled(whole, gradient.operand(2)));
  }
  if (node.kind == Kind::through_log_softmax) {
    return record(node, {scaled(whole, gradient.operand(0)), gradient.operand(1)});
  }
  for (const int place : {0, 1}) {
    if (node.kind == Kind::product && is_small(gradient.operand(place))) {
      return times_small(whole * gradient.operand(place), gradient.operand(1 - place));
    }
  }
  return times_small(factor, gradient);
}

Expr anywhere(const Expr& condition) {
  if (condition.is_known()) {
    return condition;
  }
  const Node node = condition.node();
  if (condition.is_eager() && node.kind == Kind::either) {
    const bool rises = condition.operand(0).node().kind == Kind::below;
    const Node low = condition.operand(rises ? 0 : 1).node();
    const Node high = condition.operand(rises ? 1 : 0).node();
    if (low.kind != Kind::below || high.kind != Kind::above || low.operands != high.operands) {
      return anywhere(condition.operand(0)) | anywhere(condition.operand(1));
    }
    const auto is_outside = [](const Operands& in) {
      const auto [lowest, highest] = in.x.aminmax();
      return lowest.lt(in.a).logical_or(highest.gt(in.b));
    };
    return record({.kernel = is_outside, .a = low.a, .b = high.a},
                  {condition.operand(0).operand(0)}, Extent::batch);
  }
  const auto reduce = [](at::Tensor (*kernel)(const Operands&), const Expr& x) {
    return record({.kernel = kernel}, {x}, Extent::batch);
  };
  if (condition.is_eager() && node.kind == Kind::below) {
    return reduce([](const Operands& in) { return in.x.min(); }, condition.operand(0)) < node.a;
  }
  return reduce([](const Operands& in) { return in.x.any(); }, condition);
}

// NOLINTEND(misc-no-recursion)

Expr masked(const Expr& hidden, const Expr& x) {
  if (x.is_eager() && is_masked_by_rows(x)) {
    return where(hidden | x.operand(0), 0, x.factor() * x.operand(2));
  }
  if (x.is_eager() && is_small(hidden) && !is_small(x) && is_chosen(x)) {
    return change_choices(x, [&](const Expr& each) { return where(hidden, 0, each); });
  }
  return where(hidden, 0, x);
}

Expr clamp_between(const Expr& x, const Expr& lowest, const Expr& highest) {
  if (!x.is_eager() || !lowest.is_known() || !highest.is_known()) {
    const Expr raised = lowest.is(-kInfinity) ? x : where(x < lowest, lowest, x);
    return highest.is(kInfinity) ? raised : where(raised > highest, highest, raised);
  }
  const auto [a, b] = std::minmax({lowest.factor() / x.factor(), highest.factor() / x.factor()});
  Node node{.kind = Kind::clamp,
            .kernel = [](const Operands& in) { return in.x.clamp(in.a, in.b); },
            .a = a,
            .b = b};
  if (const Node inner = x.node(); inner.kind == Kind::clamp) {
    node.a = std::clamp(inner.a, a, b);
    node.b = std::clamp(inner.b, a, b);
    return x.factor() * record(node, {x.operand(0)});
  }
  return x.factor() * record(node, {x.without_factor()});
}

Expr sign(const Expr& x) {
  // torch's sign hides NaN. This form falls short of ±1 only for subnormal numbers.
  return x.is_eager() ? std::copysign(1, x.factor()) *
                            clamp_between(x.without_factor() * largest_number(x.graph()), -1, 1)
                      : formula::sign(x);
}

Expr magnitude(const Expr& x) { return x.is_eager() ? abs(x) : formula::magnitude(x); }

Expr with_sign_of(const Expr& x, const Expr& size) {
  if (!x.is_eager() || size.is_known()) {
    return formula::with_sign_of(x, size);
  }
  return std::copysign(size.factor(), x.factor()) *
         record({.kernel = [](const Operands& in) { return in.x.copysign(in.y); }},
                {size.without_factor(), x.without_factor()});
}

Expr log_at_least(const Expr& x, double floor) {
  return x.is_eager() ? at_least(log(x), floor) : formula::log_at_least(x, floor);
}

Expr log1p_at_least(const Expr& x, double floor) {
  return x.is_eager() ? at_least(log1p(x), floor) : formula::log1p_at_least(x, floor);
}

Expr influence_of(const Expr& weight, const Expr& r) {
  if (weight.is_known() && std::isfinite(weight.factor())) {
    return weight.is(0) ? 0 : weight * r;
  }
  if (!weight.is_eager() || !is_small(weight) || is_small(r)) {
    return formula::influence_of(weight, r);
  }
  if (is_bell(weight)) {
    return where(weight == 0, 0, weight * r);
  }
  // As two finite factors, which leave a zero r at 0. An infinite weight still overflows the rest.
  const double largest = largest_number(weight.graph());
  const Expr unit = weight.without_factor();
  const Expr first = clamp_between(unit, 1, largest);
  const Expr second = clamp_between(unit / first, -largest, std::sqrt(largest));
  return weight.factor() * where(second == 0, 0, second * (first * r));
}

formula::PairTerm<Expr> logistic_loss(const Expr& x, const Expr& t) {
  if (!x.is_eager()) {
    return formula::logistic_loss(x, t);
  }
  const auto fused = [](const Operands& in) {
    return at::binary_cross_entropy_with_logits(in.x, in.y, {}, {}, at::Reduction::None);
  };
  // torch's op gives NaN for any infinite logit.
  const Expr finite = formula::within(settled(x), largest_number(x.graph()));
  const Expr p = record({.kernel = [](const Operands& in) { return in.x.sigmoid(); }}, {x});
  return {record({.kernel = fused}, {finite, t}), {p - t, -x}};
}

Expr atanh_remainder(const Expr& z_squared) {
  return formula::atanh_remainder(z_squared,
                                  !z_squared.is_known() && z_squared.graph().is_in_float());
}

}  // namespace losskit::ops
