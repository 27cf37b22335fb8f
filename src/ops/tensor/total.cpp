#include "ops/tensor/total.h"

#include "ops/tracing.h"

namespace losskit::ops {
namespace {

using Kind = Node::Kind;

/// The operand a says whether the sum is over the samples.
at::Tensor sum_of(const Operands& in) {
  const at::Tensor& x = in.x;
  const c10::SymIntArrayRef all = in.graph.input().sym_sizes();
  c10::SymDimVector sizes(all.begin(), all.end());
  if (in.a.toBool()) {
    sizes[in.graph.dim()] = 1;
  }
  const at::Tensor terms = x.sym_sizes() == c10::SymIntArrayRef(sizes) ? x : x.expand_symint(sizes);
  const at::ScalarType type = in.graph.options().dtype().toScalarType();
  // Inductor compiles a float32 sum of a dynamic size again once that size passes 4096.
  const bool dynamic = terms.is_cpu() && !terms.sym_numel().maybe_as_int();
  return dynamic && !is_exporting() ? terms.sum(at::kDouble).to(type) : terms.sum(type);
}

}  // namespace

Expr total(Graph& graph, const Expr& x, bool over_samples) {
  Expr unit = unit_of(graph, x);
  if (over_samples && unit.node().kind == Kind::row_sum) {
    unit = unit.operand(0);
    over_samples = false;
  }
  return x.factor() *
         record({.kernel = sum_of, .a = over_samples ? 1.0 : 0.0}, {unit}, Extent::batch);
}

}  // namespace losskit::ops
