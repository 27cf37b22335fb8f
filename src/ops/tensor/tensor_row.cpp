#include "ops/tensor/tensor_row.h"

#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/tanh_backward.h>

#include "ops/output_layer.h"

namespace losskit::ops {
namespace {

using Kind = Node::Kind;

/// The first operand, with an entry for each element.
at::Tensor spread(const Operands& in) {
  const c10::SymIntArrayRef sizes = in.graph.input().sym_sizes();
  return in.x.sym_sizes() == sizes ? in.x : in.x.expand_symint(sizes);
}

Expr over_outputs(at::Tensor (*kernel)(const Operands&), const Expr& x) {
  return record({.kernel = kernel}, {x}, Extent::sample);
}

/// 0, 1, 2, ... along the axis of the outputs.
Expr number_outputs(Graph& graph) {
  const auto kernel = [](const Operands& in) {
    const at::Tensor& input = in.graph.input();
    c10::SymDimVector shape(input.dim(), 1);
    const c10::SymInt count = shape[in.graph.dim()] = input.sym_size(in.graph.dim());
    return count_from(0, count, input, in.graph.options().dtype().toScalarType())
        .view_symint(shape);
  };
  return {graph, graph.add({.kind = Kind::cheap, .kernel = kernel, .extent = Extent::element})};
}

Expr activated(const Expr& logits, Output output) {
  const auto kernel = [](const Operands& in) {
    return activate(in.x, static_cast<Output>(in.a.toInt()));
  };
  return output == Output::linear
             ? logits
             : record({.kernel = kernel, .a = static_cast<double>(output)}, {logits});
}

}  // namespace

Expr detached(const Expr& x) {
  return x.is_known() || x.is_eager()
             ? x
             : record({Kind::view, [](const Operands& in) { return in.x.detach(); }}, {x});
}

Expr sum_outputs(Graph& graph, const Expr& x) {
  const Expr unit = unit_of(graph, x);
  const Node node = unit.node();
  if (unit.is_eager() && node.kind == Kind::product && node.operands[0] == node.operands[1]) {
    const Expr norm = over_outputs(
        [](const Operands& in) {
          return at::linalg_vector_norm(spread(in), 2, in.graph.dim(), true);
        },
        unit.operand(0));
    return x.factor() * (norm * norm);
  }
  const Node sum{Kind::row_sum, [](const Operands& in) {
                   return spread(in).sum(in.graph.dim(), /*keepdim=*/true);
                 }};
  return x.factor() * record(sum, {unit}, Extent::sample);
}

Expr largest_output(const Expr& x) {
  return over_outputs([](const Operands& in) { return spread(in).amax(in.graph.dim(), true); },
                      detached(x));
}

Expr place_of_largest_output(const Expr& x) {
  return over_outputs(
      [](const Operands& in) {
        return spread(in).argmax(in.graph.dim(), true).to(in.graph.options().dtype());
      },
      x);
}

Expr output_at(const Expr& x, const Expr& place) {
  const Expr index =
      record({Kind::view, [](const Operands& in) { return in.x.to(at::kLong); }}, {place});
  return record(
      {.kernel = [](const Operands& in) { return spread(in).gather(in.graph.dim(), in.y); }},
      {x, index}, Extent::sample);
}

TensorRow::TensorRow(const Expr& input, const Expr& target, bool per_sample)
    : input_(input),
      target_(target),
      output_numbers_(number_outputs(input.graph())),
      per_sample_(per_sample) {}

TensorRow::TensorRow(const Expr& logits, const Expr& labels, const LabelCoding& coding,
                     bool per_sample)
    : TensorRow(activated(logits, coding.output), 0, per_sample) {
  labels_ = labels;
  coding_ = coding;
  // A single output stands for class 1.
  const bool single = logits.graph().input().sym_size(1) == 1;
  const Expr hot = single ? labels == 1
                          : record({Kind::cheap, [](const Operands& in) { return in.x.eq(in.y); }},
                                   {labels, output_numbers_});
  target_ = where(hot, coding.on, coding.off);
}

Expr TensorRow::pull_back(const Expr& gradient) const {
  const auto kernel = [](const Operands& in) {
    const auto output = static_cast<Output>(in.a.toInt());
    if (output == Output::softmax) {
      return at::_softmax_backward_data(spread(in), in.y, 1, in.y.scalar_type());
    }
    return output == Output::tanh ? at::tanh_backward(in.x, in.y)
                                  : at::sigmoid_backward(in.x, in.y);
  };
  return coding_.output == Output::linear
             ? gradient
             : record({.kernel = kernel, .a = static_cast<double>(coding_.output)},
                      {gradient, input_});
}

TensorSoftmax::TensorSoftmax(const TensorRow& row)
    : logarithm_(
          record({.kernel = [](const Operands& in) { return in.x.log_softmax(in.graph.dim()); }},
                 {row.input()})) {}

Expr TensorSoftmax::cross_entropy(const TensorRow& row, const Expr& /*mass*/) const {
  Graph& graph = logarithm_.graph();
  if (!row.labels_ || !graph.is_eager()) {
    const Expr& t = row.target();
    return -sum_outputs(graph,
                        t * where((t == 0) & (logarithm_ == -formula::kInfinity), 0, logarithm_));
  }
  const Expr of_label = output_at(logarithm_, *row.labels_);
  const auto [output, on, off] = row.coding_;
  return -(on - off) * of_label - (off == 0 ? 0 : off * sum_outputs(graph, logarithm_));
}

Expr TensorSoftmax::pull_back(const Expr& /*z*/, const Expr& in_logarithm,
                              const Expr& /*total*/) const {
  const auto kernel = [](const Operands& in) {
    return at::_log_softmax_backward_data(spread(in), in.y, in.graph.dim(), in.y.scalar_type());
  };
  return in_logarithm.factor() * record({Kind::through_log_softmax, kernel},
                                        {in_logarithm / in_logarithm.factor(), logarithm_});
}

}  // namespace losskit::ops
