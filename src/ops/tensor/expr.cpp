#include "ops/tensor/expr.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace losskit::ops {
namespace {

using Kind = Node::Kind;

bool is_product(const Expr& x) {
  return x.node().kind == Kind::product || x.node().kind == Kind::quotient;
}

/// If the factor has been applied for another op, the node without it may then have one use less.
Expr as_recorded(const Expr& x) {
  const NodeId id =
      x.is_known()
          ? kNoNode
          : x.graph().find(
                {Kind::affine, nullptr, {x.id(), kNoNode, kNoNode}, x.factor(), 0, x.extent()});
  return id == kNoNode ? x : Expr(x.graph(), id);
}

Expr times(const Expr& x, double factor) {
  if (x.is_known()) {
    return x.factor() * factor;
  }
  const double total = x.factor() * factor;
  const Expr result(x.graph(), x.id(), total);
  return is_moderate(total) ? result : settled(result);
}

/// Of an op whose operands may change places, so that both orders are one node.
Expr record_symmetric(const Node& node, const Expr& x, const Expr& y) {
  return x.id() < y.id() ? record(node, {x, y}) : record(node, {y, x});
}

template <double (*kOfNumber)(double), at::Tensor (at::Tensor::*kOfTensor)() const>
Expr elementary(const Expr& x, Kind kind = Kind::other) {
  return x.is_known() ? kOfNumber(x.factor())
                      : record({kind, [](const Operands& in) { return (in.x.*kOfTensor)(); }}, {x});
}

/// `compare` takes numbers, tensors and scalars. A comparison with a known number takes the other
/// side's factor with it, and `kinds` are then those of x < a and of x > a.
template <class Compare, class Mirrored>
Expr compare(const Expr& x, const Expr& y, std::pair<Kind, Kind> kinds = {}) {
  if (x.is_known() && y.is_known()) {
    return Compare{}(x.factor(), y.factor());
  }
  if (!x.is_known() && !y.is_known()) {
    const Node node{.kernel = [](const Operands& in) { return Compare{}(in.x, in.y); }};
    if (x.factor() != y.factor()) {
      return record(node, {x, y});
    }
    return x.factor() > 0 ? record(node, {x.without_factor(), y.without_factor()})
                          : record(node, {y.without_factor(), x.without_factor()});
  }
  const Expr unknown = as_recorded(x.is_known() ? y : x);
  const double limit = (x.is_known() ? x : y).factor() / unknown.factor();
  Node node{kinds.first, [](const Operands& in) { return Compare{}(in.x, in.a); }};
  if (x.is_known() == (unknown.factor() > 0)) {
    node = {kinds.second, [](const Operands& in) { return Mirrored{}(in.x, in.a); }};
  }
  node.a = limit;
  return record(node, {unknown.without_factor()});
}

// NOLINTBEGIN(bugprone-macro-parentheses): a name and an operator take none
#define LOSSKIT_COMPARISON(Name, symbol, method)                                            \
  struct Name {                                                                             \
    bool operator()(double x, double y) const { return x symbol y; }                        \
    at::Tensor operator()(const at::Tensor& x, const auto& y) const { return x.method(y); } \
  }
// NOLINTEND(bugprone-macro-parentheses)
LOSSKIT_COMPARISON(Less, <, lt);
LOSSKIT_COMPARISON(Greater, >, gt);
LOSSKIT_COMPARISON(AtMost, <=, le);
LOSSKIT_COMPARISON(AtLeast, >=, ge);
LOSSKIT_COMPARISON(Equal, ==, eq);
LOSSKIT_COMPARISON(Unequal, !=, ne);
#undef LOSSKIT_COMPARISON

}  // namespace

Expr Expr::operand(int place) const {
  const Node own = node();
  if (own.operands[place] == kNoNode) {
    return place == 1 ? own.a : own.b;
  }
  return {*graph_, own.operands[place]};
}

NodeId Expr::settle(Graph& graph) const {
  if (is_known()) {
    return graph.add({.kind = Kind::affine, .b = factor_});
  }
  if (factor_ == 1) {
    return id_;
  }
  Node scaled{Kind::affine, nullptr, {id_, kNoNode, kNoNode}, factor_, 0, extent()};
  const Node inner = node();
  // Two factors in a row are one, if that fits a float.
  if (inner.kind == Kind::affine && inner.b == 0 &&
      std::abs(std::log10(std::abs(inner.a * factor_))) < 30) {
    scaled.operands = inner.operands;
    scaled.a *= inner.a;
  }
  return graph.add(scaled);
}

Expr record(Node node, std::initializer_list<Expr> operands, std::optional<Extent> extent) {
  Graph& graph = std::ranges::find_if_not(operands, &Expr::is_known)->graph();
  for (std::size_t place = 0; const Expr& operand : operands) {
    node.operands[place++] = operand.settle(graph);
    node.extent = std::max(node.extent, operand.extent());
  }
  node.extent = extent.value_or(node.extent);
  return {graph, graph.add(node)};
}

Expr operator+(const Expr& left, const Expr& right) {
  const Expr x = as_recorded(left);
  const Expr y = right.factor() < 0 ? -as_recorded(-right) : as_recorded(right);
  if (x.is_known() && y.is_known()) {
    return x.factor() + y.factor();
  }
  if (x.is_known() || y.is_known()) {
    const Expr& unknown = x.is_known() ? y : x;
    const double number = (x.is_known() ? x : y).factor();
    return number == 0 ? unknown
                       : record({.kind = Kind::affine, .a = unknown.factor(), .b = number},
                                {unknown.without_factor()});
  }
  // A product goes second, where it can join the sum. Otherwise x - y and y - x are one node.
  const bool swaps = is_product(x) != is_product(y) ? is_product(x) : x.id() > y.id();
  const Expr& first = swaps ? y : x;
  const Expr& second = swaps ? x : y;
  return times(record({.kind = Kind::sum, .a = second.factor() / first.factor()},
                      {first.without_factor(), second.without_factor()}),
               first.factor());
}

Expr operator*(const Expr& x, const Expr& y) {
  if (x.is_known() || y.is_known()) {
    return x.is_known() ? times(y, x.factor()) : times(x, y.factor());
  }
  if (!is_moderate(x.factor() * y.factor())) {
    return record_symmetric({.kind = Kind::product}, x, y);
  }
  return times(record_symmetric({.kind = Kind::product}, x.without_factor(), y.without_factor()),
               x.factor() * y.factor());
}

Expr operator/(const Expr& x, const Expr& y) {
  if (y.is_known()) {
    return x.is_known() ? x.factor() / y.factor() : times(x, 1 / y.factor());
  }
  if (!is_moderate(x.factor() / y.factor())) {
    return record({.kind = Kind::quotient}, {x, y});
  }
  const Expr unscaled =
      x.is_known() ? record({.kernel = [](const Operands& in) { return in.x.reciprocal(); }},
                            {y.without_factor()})
                   : record({.kind = Kind::quotient}, {x.without_factor(), y.without_factor()});
  return times(unscaled, x.factor() / y.factor());
}

Expr operator<(const Expr& x, const Expr& y) {
  return compare<Less, Greater>(x, y, {Kind::below, Kind::above});
}
Expr operator<=(const Expr& x, const Expr& y) { return compare<AtMost, AtLeast>(x, y); }
Expr operator==(const Expr& x, const Expr& y) { return compare<Equal, Equal>(x, y); }
Expr operator!=(const Expr& x, const Expr& y) { return compare<Unequal, Unequal>(x, y); }

Expr operator&(const Expr& x, const Expr& y) {
  if (x.is_known() || y.is_known()) {
    return x.is(1) || y.is(0) ? y : x;
  }
  return record_symmetric({.kernel = [](const Operands& in) { return in.x.logical_and(in.y); }}, x,
                          y);
}

Expr operator|(const Expr& x, const Expr& y) {
  if (x.is_known() || y.is_known()) {
    return x.is(0) || y.is(1) ? y : x;
  }
  return record_symmetric({Kind::either, [](const Operands& in) { return in.x.logical_or(in.y); }},
                          x, y);
}

Expr operator!(const Expr& x) {
  return x.is_known()
             ? x.is(0)
             : record({.kernel = [](const Operands& in) { return in.x.logical_not(); }}, {x});
}

Expr where(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (condition.is_known()) {
    return condition.is(0) ? if_false : if_true;
  }
  // One side's factor can wait. The other's must be applied, which is free for a product.
  const bool by_true = !if_true.is_known() && (if_false.is_known() || is_product(if_false));
  const Expr& leading = by_true ? if_true : if_false;
  const double factor = leading.is_known() ? 1 : leading.factor();

  Graph& graph = condition.graph();
  Node node{.kind = Kind::choice,
            .extent = std::max({condition.extent(), if_true.extent(), if_false.extent()})};
  const auto branch = [&](const Expr& x, double& number) {
    number = x.is_known() ? x.factor() / factor + 0.0 : 0;  // never -0
    return x.is_known() ? kNoNode : Expr(graph, x.id(), x.factor() / factor).settle(graph);
  };
  node.operands = {condition.id(), branch(if_true, node.a), branch(if_false, node.b)};
  return {graph, graph.add(node), factor};
}

Expr abs(const Expr& x) {
  return x.is_known()
             ? std::abs(x.factor())
             : std::abs(x.factor()) * elementary<std::abs, &at::Tensor::abs>(x.without_factor());
}
Expr sqrt(const Expr& x) { return elementary<std::sqrt, &at::Tensor::sqrt>(x); }
Expr exp(const Expr& x) { return elementary<std::exp, &at::Tensor::exp>(x, Kind::exp); }
Expr expm1(const Expr& x) { return elementary<std::expm1, &at::Tensor::expm1>(x); }
Expr log(const Expr& x) { return elementary<std::log, &at::Tensor::log>(x); }
Expr log1p(const Expr& x) { return elementary<std::log1p, &at::Tensor::log1p>(x); }

}  // namespace losskit::ops
