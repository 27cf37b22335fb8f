#include "ops/tensor/tensor_form.h"

#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "ops/tensor/recorded_loss.h"
#include "ops/tensor/torch_losses.h"
#include "ops/tracing.h"

namespace losskit::ops {
namespace {

/// Gives a node's tensor the shape and type of the result that it stands for.
at::Tensor as_result(const Call& call, Slot slot, at::Tensor x) {
  if (slot == kValue && call.reduction != Reduction::none) {
    return x.to(call.result_type);
  }
  const bool of_terms = slot == kValue || slot == kWeightGradient;
  if (of_terms && call.dim >= 0 && x.dim() > 0) {
    x = x.squeeze(call.dim);
  }
  const c10::SymDimVector terms = call.term_sizes();
  const c10::SymIntArrayRef sizes = of_terms ? c10::SymIntArrayRef(terms) : call.input.sym_sizes();
  if (x.sym_sizes() != sizes) {
    x = x.expand_symint(sizes).contiguous();
  }
  if (slot == kInputGradient || slot == kTargetGradient) {
    return x.to((slot == kInputGradient ? call.input : call.target).options());
  }
  return slot == kValue ? x.to(call.result_type) : x;
}

/// Runs the nodes, and with them the check of the inputs.
std::vector<at::Tensor> run_checked(RecordedLoss& loss, std::vector<NodeId> nodes) {
  // The value has the same bits with and without a gradient.
  const std::array planned{loss.result(kValue), loss.result(kInputGradient)};
  const std::size_t count = nodes.size();
  const std::vector<Refusal> refusals = loss.refusals();
  for (const Refusal& refusal : refusals) {
    nodes.push_back(refusal.holds.settle(loss.graph()));
  }
  std::vector<at::Tensor> tensors = loss.graph().run(nodes, planned);
  for (std::size_t i = 0; i < refusals.size(); ++i) {
    refuse_if(tensors[count + i], refusals[i].message);
  }
  tensors.resize(count);
  return tensors;
}

Results evaluate_any(const Call& call, const at::Tensor& upstream, const Wanted& wanted, Use use) {
  RecordedLoss loss(call, upstream, use);
  std::vector<NodeId> nodes;
  for (const Slot slot : kSlots) {
    if (wanted[slot]) {
      nodes.push_back(loss.result(slot));
    }
  }
  const auto tensors = wanted[kValue] ? run_checked(loss, nodes) : loss.graph().run(nodes);
  Results results;
  auto next = tensors.begin();
  for (const Slot slot : kSlots) {
    if (wanted[slot]) {
      results[slot] = as_result(call, slot, *next++);
    }
  }
  return results;
}

}  // namespace

at::Tensor tensor_form_loss(const Call& call) {
  return evaluate_tensor_form(call, {}, kValueOnly)[kValue];
}

Results evaluate_tensor_form(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  return evaluate_any(call, upstream, wanted, Use::differentiated);
}

Results evaluate_with_tensor_ops(const Call& call, const at::Tensor& upstream,
                                 const Wanted& wanted) {
  if (is_eager(call)) {
    return wanted == kValueOnly && suits_torch_loss(call)
               ? Results{begin_torch_loss(call).value}
               : evaluate_any(call, upstream, wanted, Use::eager);
  }
  Results results = evaluate_any(call, upstream, wanted, Use::traced);
  // A tracer looks at a call more than once, and each time the terms must have the kernels'
  // strides.
  if (at::Tensor& terms = results[kValue]; terms.defined() && call.reduction == Reduction::none) {
    terms = call.dim < 0 && !is_subclass(terms)
                ? at::empty_like(call.input, call.result_type).copy_(terms)
                : terms.contiguous();
  }
  return results;
}

Begun begin_with_tensor_ops(const Call& call) {
  if (suits_torch_loss(call)) {
    return begin_torch_loss(call);
  }
  RecordedLoss loss(call, {}, Use::eager);
  std::vector<NodeId> nodes =
      loss.graph().needed_after(loss.upstream(), loss.result(kInputGradient));
  nodes.insert(nodes.begin(), loss.result(kValue));
  const std::vector<at::Tensor> tensors = run_checked(loss, nodes);
  // The caller may change the value in place.
  const bool is_kept = std::ranges::count(nodes, nodes[0]) > 1;
  return {as_result(call, kValue, is_kept ? tensors[0].clone() : tensors[0]),
          {tensors.begin() + 1, tensors.end()}};
}

at::Tensor finish_with_tensor_ops(const Call& call, at::TensorList kept,
                                  const at::Tensor& upstream) {
  if (suits_torch_loss(call)) {
    return finish_torch_loss(call, kept, upstream);
  }
  RecordedLoss loss(call, upstream, Use::eager);
  const NodeId gradient = loss.result(kInputGradient);
  const std::vector<NodeId> nodes = loss.graph().needed_after(loss.upstream(), gradient);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    loss.graph().give(nodes[i], kept.at(i));
  }
  return as_result(call, kInputGradient, loss.graph().run({&gradient, 1})[0]);
}

at::Tensor curve_tensor_form(const at::Tensor& r, const formula::Spec& spec, Curve curve) {
  const at::Tensor wide = r.to(c10::promoteTypes(r.scalar_type(), at::kFloat));
  Graph graph(wide, wide.scalar_type(), -1, /*eager=*/false);
  const Expr x(graph, graph.add_leaf(wide, Extent::element));
  const auto term =
      spec.loss->tensor_formula->curves(x, record_parameters(graph, *spec.loss, spec.values, {}));
  const NodeId chosen =
      where(formula::is_nan(x), x, curve == Curve::influence ? term.influence : term.weight)
          .settle(graph);
  return graph.run({&chosen, 1})[0].to(r.scalar_type());
}

}  // namespace losskit::ops
