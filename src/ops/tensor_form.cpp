#include "ops/tensor_form.h"

#include <ATen/ops/_assert_async.h>
#include <ATen/ops/ones.h>
#include <c10/core/GradMode.h>

#include "losskit/formula/log_exp.h"
#include "ops/describe_call.h"
#include "ops/output_layer.h"
#include "ops/plain_tensor.h"
#include "ops/tensor_formula.h"

namespace losskit::ops {
namespace {

using formula::kInfinity;

TensorParameters make_parameters(const formula::LossInfo& loss, const formula::Values& values,
                                 at::TensorList tensors, const at::TensorOptions& options) {
  TensorParameters parameters{values, {}};
  for (std::size_t i = 0; i < loss.parameters.size() && loss.parameters[i].is_real(); ++i) {
    if (!tensors.empty() && is_plain_cpu(tensors[i])) {
      formula::check_parameter(loss, loss.parameters[i], tensors[i].item<double>());
    }
    parameters.reals.push_back(tensors.empty() ? at::scalar_tensor(values[i], options)
                                               : moved_to(tensors[i], options));
  }
  return parameters;
}

/// Inductor compiles a float32 sum of a dynamic size again once that size passes 4096.
at::Tensor total(const at::Tensor& x) {
  const bool dynamic = x.is_cpu() && !x.sym_numel().maybe_as_int();
  return dynamic ? x.sum(at::kDouble).to(x.scalar_type()) : x.sum();
}

class Evaluation {
 public:
  Evaluation(const Call& call, const at::Tensor& upstream, bool differentiable)
      : call_(call),
        formula_(*call.loss->tensor_formula),
        options_(call.input.options().dtype(call.compute_type())),
        parameters_(make_parameters(*call.loss, call.values, call.tensor_parameters, options_)),
        input_(call.input.to(options_)),
        target_(call.target.to(options_)),
        weight_(per_term(call.weight)),
        upstream_(per_term(upstream)),
        scale_(reduction_scale()) {
    check_inputs();
    if (is_pooled()) {
      choose_offset();
    }
    if (differentiable && (call.weight.defined() || upstream.defined())) {
      neutralise_masked_terms();
    } else if (call.weight.defined() || upstream.defined()) {
      absent_ = weight_ == 0;
      ignored_ = upstream.defined() ? absent_ | (upstream_ == 0) : absent_;
    }
  }

  [[nodiscard]] Results results(const Wanted& wanted) const {
    const TensorTerms terms = evaluate();
    const at::Tensor weighted = where(absent(), 0, weight_ * terms.value);
    const at::Tensor mean = total(weighted) * scale_;
    at::Tensor value = call_.reduction == Reduction::none ? without_outputs(weighted) : mean;
    at::Tensor factor = upstream_ * scale_;
    if (is_pooled()) {
      const at::Tensor mass = total(where(absent(), 0, weight_ * terms.mass)) * scale_;
      const at::Tensor safe_mass = where(scale_ == 0, 1, mass);
      value = formula::LogExp::pool(mean, safe_mass, offset_, parameters_.reals[0]);
      factor = factor / where(safe_mass.isinf() | (safe_mass == 0), 1, safe_mass);
    }

    Results results;
    if (wanted[kValue]) {
      results[kValue] = value.to(call_.result_type);
    }
    if (wanted[kInputGradient] || wanted[kTargetGradient]) {
      const auto gradient = terms.gradient();
      const auto finish = [&](const at::Tensor& part, const at::Tensor& like) {
        return where(ignored(), 0, factor * weight_ * part).to(like.options());
      };
      results[kInputGradient] =
          wanted[kInputGradient] ? finish(gradient.input, call_.input) : at::Tensor();
      results[kTargetGradient] =
          wanted[kTargetGradient] ? finish(gradient.target, call_.target) : at::Tensor();
    }
    if (wanted[kWeightGradient]) {
      const at::Tensor excess =
          call_.reduction == Reduction::mean ? terms.value - mean : terms.value;
      const at::Tensor matters = ignored_.defined() ? terms.value.isfinite() : absent() == 0;
      results[kWeightGradient] = without_outputs(where(ignored() & ~matters, 0, factor * excess));
    }
    return results;
  }

 private:
  [[nodiscard]] bool is_pooled() const { return call_.loss->family == formula::Family::log_mean; }
  [[nodiscard]] TensorRow row() const { return {input_, target_, call_.dim}; }

  [[nodiscard]] TensorTerms evaluate() const {
    // A neutralised term has s = 0, which the offset could make overflow.
    return formula_.terms(row(), parameters_, is_pooled() ? where(absent(), 0, offset_) : offset_);
  }

  [[nodiscard]] at::Tensor absent() const {
    return absent_.defined() ? absent_ : at::scalar_tensor(false, options_.dtype(at::kBool));
  }

  [[nodiscard]] at::Tensor ignored() const { return ignored_.defined() ? ignored_ : absent(); }

  /// Lines a weight or an incoming gradient up with the terms; an undefined one is 1.
  [[nodiscard]] at::Tensor per_term(const at::Tensor& x) const {
    if (!x.defined()) {
      return at::ones({}, options_);
    }
    return moved_to(x.dim() == 0 || call_.dim < 0 ? x : x.unsqueeze(call_.dim), options_);
  }

  [[nodiscard]] at::Tensor without_outputs(const at::Tensor& x) const {
    return call_.dim < 0 ? x : x.squeeze(call_.dim);
  }

  [[nodiscard]] at::Tensor reduction_scale() const {
    at::Tensor divisor = at::ones({}, options_);
    if (call_.reduction == Reduction::batchmean) {
      divisor = divisor * call_.batch_size();
    } else if (call_.reduction == Reduction::mean && !call_.weight.defined()) {
      divisor = divisor * call_.count_terms();
    } else if (call_.reduction == Reduction::mean) {
      const at::Tensor weight = weight_.dim() == 0 ? weight_ : without_outputs(weight_);
      divisor = total(weight.expand_symint(call_.term_sizes()));
    }
    return where(divisor == 0, 0, where(divisor == 0, 1, divisor).reciprocal());
  }

  void check_inputs() const {
    // vmap has no rule for asserting.
    if (formula_.rejects == nullptr || is_transformed(input_) || is_transformed(target_)) {
      return;
    }
    const at::Tensor rejected = (formula_.rejects(input_, target_) & (weight_ != 0)).any();
    const std::string message = c10::str(call_.loss->op_name(), ": ", call_.loss->requirement);
    if (is_plain_cpu(rejected)) {
      TORCH_CHECK_VALUE(!rejected.item<bool>(), message);
    } else {
      at::_assert_async(rejected.logical_not(), message);
    }
  }

  void choose_offset() {
    offset_ = at::scalar_tensor(0, options_);
    if (input_.sym_numel() != 0) {
      const at::Tensor s = formula::squared_norm(row()).detach();
      offset_ = formula::LogExp::offset(where(weight_ == 0, kInfinity, s).amin(),
                                        where(weight_ == 0, -kInfinity, s).amax(),
                                        parameters_.reals[0].detach());
    }
  }

  /// A zero weight or incoming gradient must hide anything non-finite from every derivative, so
  /// that term's inputs are replaced. A finite one stays: the derivative in the zero factor needs
  /// it.
  void neutralise_masked_terms() {
    {
      const c10::AutoGradMode no_grad(false);
      const TensorTerms terms = evaluate();
      const auto gradient = terms.gradient();
      const at::Tensor nan_unless_finite = 0 * terms.value + row().sum([&](const auto&...) {
        return 0 * gradient.input + 0 * gradient.target + 0 * (target_ - input_);
      });
      absent_ = ((weight_ == 0) | (upstream_ == 0)) & nan_unless_finite.isnan();
    }
    constexpr double kValidForEveryLoss = 0.5;
    input_ = where(absent_, kValidForEveryLoss, input_);
    target_ = where(absent_, kValidForEveryLoss, target_);
  }

  const Call& call_;
  const TensorFormula& formula_;
  at::TensorOptions options_;
  TensorParameters parameters_;
  at::Tensor input_;
  at::Tensor target_;
  at::Tensor weight_;
  at::Tensor upstream_;
  at::Tensor scale_;
  at::Tensor offset_;
  at::Tensor absent_;   // masked in the value; undefined when nothing can be
  at::Tensor ignored_;  // masked in the gradients; undefined when that is the same
};

Results evaluate_any(const Call& call, const at::Tensor& upstream, const Wanted& wanted,
                     bool differentiable) {
  if (!call.labels) {
    return Evaluation(call, upstream, differentiable).results(wanted);
  }
  const Call dense = with_targets(call, coded_targets(call));
  Results results = Evaluation(dense, upstream, differentiable).results(wanted);
  if (wanted[kInputGradient]) {
    results[kInputGradient] = pull_back(dense.input, results[kInputGradient], call.labels->output)
                                  .to(call.input.options());
  }
  return results;
}

}  // namespace

at::Tensor tensor_form_loss(const Call& call) {
  return evaluate_tensor_form(call, {}, kValueOnly)[kValue];
}

Results evaluate_tensor_form(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  return evaluate_any(call, upstream, wanted, /*differentiable=*/true);
}

Results evaluate_with_tensor_ops(const Call& call, const at::Tensor& upstream,
                                 const Wanted& wanted) {
  Results results = evaluate_any(call, upstream, wanted, /*differentiable=*/false);
  // Tracing has promised the strides of the fused results. Those of the terms are what users see.
  if (wanted[kValue] && call.reduction == Reduction::none) {
    results[kValue] = allocate_results(call, kValueOnly)[kValue].copy_(results[kValue]);
  }
  return results;
}

at::Tensor curve_tensor_form(const at::Tensor& r, const formula::Spec& spec, Curve curve) {
  const at::Tensor wide = r.to(c10::promoteTypes(r.scalar_type(), at::kFloat));
  const auto term = spec.loss->tensor_formula->curves(
      wide, make_parameters(*spec.loss, spec.values, {}, wide.options()));
  const at::Tensor& chosen = curve == Curve::influence ? term.influence : term.weight;
  return where(wide.isnan(), wide, chosen).to(r.scalar_type());
}

bool is_transformed(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kWrappers{c10::DispatchKey::FuncTorchGradWrapper,
                                          c10::DispatchKey::FuncTorchBatched,
                                          c10::DispatchKey::Batched};
  return tensor.defined() &&
         (!(tensor.key_set() & kWrappers).empty() || tensor._fw_grad(/*level=*/0).defined());
}

}  // namespace losskit::ops
