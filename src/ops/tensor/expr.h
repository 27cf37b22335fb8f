// The number type with which a formula records itself as tensor ops.
#pragma once

#include <initializer_list>
#include <optional>
#include <type_traits>

#include "losskit/formula/math.h"
#include "ops/tensor/graph.h"

namespace losskit::ops {

/// A number that the host knows, or a multiple of a node of a Graph; or, as 0 and 1, a condition.
/// Arithmetic on known numbers costs no op, a branch that they rule out is never run, and a factor
/// waits until some op can apply it for free.
class Expr : formula::WithHelpers {
 public:
  Expr() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr(Number number) : factor_(static_cast<double>(number)) {}  // NOLINT(*-explicit-constructor)
  Expr(Graph& graph, NodeId id, double factor = 1) : graph_(&graph), id_(id), factor_(factor) {}

  [[nodiscard]] bool is_known() const { return graph_ == nullptr; }
  [[nodiscard]] bool is(double number) const { return is_known() && factor_ == number; }
  /// Of a known number, the number itself.
  [[nodiscard]] double factor() const { return factor_; }
  [[nodiscard]] Extent extent() const { return node().extent; }
  [[nodiscard]] bool is_eager() const { return !is_known() && graph_->is_eager(); }

  // For one that is not known:
  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] NodeId id() const { return id_; }
  [[nodiscard]] Node node() const { return is_known() ? Node{} : (*graph_)[id_]; }
  [[nodiscard]] Expr without_factor() const { return {*graph_, id_}; }
  [[nodiscard]] Expr operand(int place) const;

  /// The node that holds this value, factor included.
  [[nodiscard]] LOSSKIT_API NodeId settle(Graph& graph) const;

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = kNoNode;
  double factor_ = 0;
};

/// The same value, with its factor applied. A known number stays known.
inline Expr settled(const Expr& x) {
  return x.is_known() ? x : Expr(x.graph(), x.settle(x.graph()));
}

/// The node that x is `x.factor()` times: for a known number, a tensor of 1.
inline Expr unit_of(Graph& graph, const Expr& x) {
  return x.is_known() ? Expr(graph, Expr(1).settle(graph)) : x.without_factor();
}

/// Records `node` with these operands, one of which must not be known. Unless `extent` is given, it
/// is the largest of theirs.
LOSSKIT_API Expr record(Node node, std::initializer_list<Expr> operands,
                        std::optional<Extent> extent = {});

LOSSKIT_API Expr operator+(const Expr& left, const Expr& right);
LOSSKIT_API Expr operator*(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator/(const Expr& x, const Expr& y);
inline Expr operator-(const Expr& x) { return x * -1; }
inline Expr operator-(const Expr& x, const Expr& y) { return x + -y; }

LOSSKIT_API Expr operator<(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator==(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator!=(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator&(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator|(const Expr& x, const Expr& y);
LOSSKIT_API Expr operator!(const Expr& x);
LOSSKIT_API Expr operator<=(const Expr& x, const Expr& y);
inline Expr operator>(const Expr& x, const Expr& y) { return y < x; }
inline Expr operator>=(const Expr& x, const Expr& y) { return y <= x; }

LOSSKIT_API Expr where(const Expr& condition, const Expr& if_true, const Expr& if_false);
inline Expr full_like(const Expr& /*model*/, const Expr& value) { return value; }
LOSSKIT_API Expr abs(const Expr& x);
LOSSKIT_API Expr sqrt(const Expr& x);
LOSSKIT_API Expr exp(const Expr& x);
LOSSKIT_API Expr expm1(const Expr& x);
LOSSKIT_API Expr log(const Expr& x);
LOSSKIT_API Expr log1p(const Expr& x);

}  // namespace losskit::ops
