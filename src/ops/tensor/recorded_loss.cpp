#include "ops/tensor/recorded_loss.h"

#include <ATen/ops/full.h>

#include <algorithm>

#include "formula/message.h"
#include "losskit/formula/log_exp.h"
#include "ops/output_layer.h"
#include "ops/plain_tensor.h"
#include "ops/tensor/total.h"

namespace losskit::ops {
namespace {

using formula::kInfinity;
using Kind = Node::Kind;

Expr in_compute_type(const Expr& x) {
  return record({Kind::view, [](const Operands& in) { return moved_to(in.x, in.graph.options()); }},
                {x});
}

/// Gives a tensor that has an entry per sample the axis of the outputs.
Expr with_outputs(const Expr& x) {
  const auto kernel = [](const Operands& in) {
    return in.x.dim() == 0 ? in.x : in.x.unsqueeze(in.graph.dim());
  };
  return record({Kind::view, kernel}, {x});
}

/// What a sum of the terms sends back is one number, expanded.
Expr unexpanded(const Expr& x) {
  const auto kernel = [](const Operands& in) {
    const auto is_zero = [](std::int64_t stride) { return stride == 0; };
    const bool repeats =
        in.x.dim() > 0 && in.x.numel() > 0 && std::ranges::all_of(in.x.strides(), is_zero);
    return repeats ? in.x.as_strided({}, {}) : in.x;
  };
  return x.is_eager() ? record({Kind::view, kernel}, {x}) : x;
}

Expr extreme(const Expr& x, bool largest) {
  const auto kernel = [](const Operands& in) {
    return in.a.toBool() ? in.x.flatten().amax(0) : in.x.flatten().amin(0);
  };
  return record({.kernel = kernel, .a = largest ? 1.0 : 0.0}, {x}, Extent::batch);
}

}  // namespace

TensorParameters record_parameters(Graph& graph, const formula::LossInfo& loss,
                                   const formula::Values& values, at::TensorList tensors) {
  TensorParameters parameters{values, {}};
  std::ranges::copy(values, parameters.reals.begin());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (is_plain_cpu(tensors[i])) {
      formula::check_parameter(loss, loss.parameters[i], tensors[i].item<double>());
    }
    parameters.reals[i] = in_compute_type({graph, graph.add_leaf(tensors[i], Extent::batch)});
  }
  return parameters;
}

RecordedLoss::RecordedLoss(const Call& call, const at::Tensor& upstream, Use use)
    : call_(call),
      use_(use),
      graph_(call.input, call.compute_type(), call.labels ? 1 : call.dim, use == Use::eager),
      is_pooled_(call.loss->family == formula::Family::log_mean),
      parameters_(record_parameters(graph_, *call.loss, call.values, call.tensor_parameters)),
      upstream_leaf_(graph_.add_leaf(upstream, call.reduction != Reduction::none ? Extent::batch
                                               : call.dim < 0                    ? Extent::element
                                                                                 : Extent::sample)),
      input_(converted(graph_.add_leaf(call.input, Extent::element))),
      upstream_(in_compute_type(per_term(upstream_leaf_))) {
  record_target_and_weight();
  hidden_ = absent_ | (upstream_ == 0);
  const Expr scale = reduction_scale();
  if (is_pooled_) {
    choose_offset();
  }
  if (use == Use::differentiated) {
    neutralise_masked_terms(upstream.defined() ? hidden_ : absent_);
  }
  terms_ = evaluate();
  const auto weighted = [&](const Expr& terms) { return where(absent_, 0, weight_ * terms); };
  // From labels, a sample's elements share their weight and can be summed before it is applied.
  const bool by_sample = call.labels && call.dim < 0 && !absent_.is_known() && use == Use::eager;
  mean_ = scale * (by_sample ? total(graph_, weighted(sum_outputs(graph_, terms_.value)), true)
                             : total(graph_, weighted(terms_.value), call.dim >= 0));
  value_ = call.reduction == Reduction::none ? weighted(terms_.value) : mean_;
  factor_ = upstream_ * scale;
  if (is_pooled_) {
    const Expr mass = where(scale == 0, 1, total(graph_, weighted(terms_.mass), true) * scale);
    value_ = formula::LogExp::pool(mean_, mass, offset_, parameters_.reals[0]);
    // An infinite s leaves nothing to normalise by; its infinite gradient must show.
    factor_ = factor_ / where((mass == kInfinity) | (mass == 0), 1, mass);
  }
}

NodeId RecordedLoss::result(Slot slot) {
  Expr result = value_;
  if (slot == kInputGradient) {
    result = masked(hidden_, row().pull_back(scaled(factor_ * weight_, terms_.gradient.input)));
  } else if (slot == kTargetGradient) {
    result = masked(hidden_, scaled(factor_ * weight_, terms_.gradient.target));
  } else if (slot == kWeightGradient) {
    const Expr excess = call_.reduction == Reduction::mean ? terms_.value - mean_ : terms_.value;
    // A neutralised term looks finite, and is not.
    const Expr is_finite = (abs(terms_.value) < kInfinity) & !neutralised_;
    result = where(hidden_ & !is_finite, 0, factor_ * excess);
  }
  return result.settle(graph_);
}

std::vector<Refusal> RecordedLoss::refusals() const {
  std::vector<Refusal> all;
  if (call_.input.sym_numel() == 0) {
    return all;
  }
  // A softmax gathers the label's logit, and that op checks its index.
  const bool gathers = graph_.is_eager() && call_.loss->takes_logits && call_.dim >= 0;
  if (call_.ignored_label && !gathers) {
    const auto last = static_cast<double>(count_classes(call_.input.size(1)) - 1);
    all.push_back({anywhere(at_most(at_least(target_, 0), last) != target_),
                   formatted("classification_loss: a label is not from 0 to {}", last)});
  }
  if (const auto rejects = call_.loss->tensor_formula->rejects) {
    const TensorRow inputs = row();
    all.push_back({anywhere(rejects(inputs.input(), inputs.target()) & !masked_by_weight_),
                   formatted("{}: {}", call_.loss->op_name(), call_.loss->requirement)});
  }
  return all;
}

Expr RecordedLoss::converted(NodeId leaf) { return in_compute_type({graph_, leaf}); }

/// Lines a weight or an incoming gradient up with the terms.
Expr RecordedLoss::per_term(NodeId leaf) {
  const Expr x = unexpanded({graph_, leaf});
  return call_.dim < 0 ? x : with_outputs(x);
}

void RecordedLoss::record_target_and_weight() {
  target_ = call_.labels ? with_outputs({graph_, graph_.add_leaf(call_.target, Extent::sample)})
                         : converted(graph_.add_leaf(call_.target, Extent::element));
  const at::Tensor& weight = call_.weight;
  if (call_.ignored_label) {
    absent_ = target_ == *call_.ignored_label;
    counts_ = !absent_;
  } else if (weight.defined()) {
    const bool is_whole =
        graph_.is_eager() && call_.dim < 0 && weight.numel() == call_.input.numel();
    const Expr given =
        per_term(graph_.add_leaf(weight, is_whole ? Extent::element : Extent::sample));
    const bool is_mask =
        weight.scalar_type() == at::kBool && weight.device() == call_.input.device();
    counts_ = is_mask ? given : in_compute_type(given);
    absent_ = is_mask ? !given : counts_ == 0;
  }
  // A mask's ones need no product, as long as `absent_` applies its zeros.
  const bool multiplies =
      use_ == Use::differentiated || (weight.defined() && weight.scalar_type() != at::kBool);
  weight_ = multiplies && !counts_.is_known() ? in_compute_type(counts_) : 1;
  masked_by_weight_ = absent_;
  if (call_.labels && !absent_.is_known()) {
    // A label that does not count may be out of range.
    const auto to_zero = [](const Operands& in) { return in.x.masked_fill(in.y, 0); };
    target_ = record({.kernel = to_zero}, {target_, absent_});
  }
}

Expr RecordedLoss::reduction_scale() {
  const auto counted = [&](const c10::SymInt& count) -> Expr {
    if (const auto known = count.maybe_as_int()) {
      return *known;
    }
    return {graph_, graph_.add_leaf(at::full({}, 1, graph_.options()).mul(count), Extent::batch)};
  };
  Expr divisor = 1;
  if (call_.reduction == Reduction::batchmean) {
    divisor = counted(call_.batch_size());
  } else if (call_.reduction == Reduction::mean) {
    divisor =
        counts_.is_known() ? counted(call_.count_terms()) : total(graph_, counts_, call_.dim >= 0);
  }
  // With nothing to average, the mean is 0.
  if (divisor.is_eager()) {
    const auto finite = [](const Operands& in) { return in.x.nan_to_num(std::nan(""), 0, 0); };
    return record({.kernel = finite}, {1 / divisor});
  }
  return where(divisor == 0, 0, 1 / where(divisor == 0, 1, divisor));
}

TensorRow RecordedLoss::row() const {
  return call_.labels ? TensorRow(input_, target_, *call_.labels, call_.dim >= 0)
                      : TensorRow(input_, target_, call_.dim >= 0);
}

TensorTerms RecordedLoss::evaluate() const {
  // A neutralised term has s near 0, which the offset could make overflow.
  return call_.loss->tensor_formula->terms(row(), parameters_, where(neutralised_, 0, offset_));
}

void RecordedLoss::choose_offset() {
  if (call_.input.sym_numel() != 0) {
    const Expr s = detached(formula::squared_norm(row()));
    offset_ = formula::LogExp::offset(extreme(where(absent_, kInfinity, s), false),
                                      extreme(where(absent_, -kInfinity, s), true),
                                      detached(parameters_.reals[0]));
  }
}

/// A zero weight or incoming gradient must hide anything non-finite from every derivative, so that
/// term's inputs are replaced. A finite one stays: the derivative in the zero factor needs it.
void RecordedLoss::neutralise_masked_terms(const Expr& masked) {
  const TensorTerms terms = evaluate();
  const Expr nan_unless_finite =
      0 * terms.value + row().sum([&](const Expr& y, const Expr& t, const Expr&) {
        return 0 * terms.gradient.input + 0 * terms.gradient.target + 0 * (t - y);
      });
  absent_ = hidden_ = neutralised_ = masked & formula::is_nan(nan_unless_finite);
  constexpr double kValidForEveryLoss = 0.5;
  input_ = where(neutralised_, kValidForEveryLoss, input_);
  target_ = call_.labels ? target_ : where(neutralised_, kValidForEveryLoss, target_);
}

}  // namespace losskit::ops
