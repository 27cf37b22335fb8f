#include "ops/autograd.h"

#include <ATen/TensorSubclassLikeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "losskit/formula/list.h"
#include "ops/evaluate_op.h"
#include "ops/tensor_form.h"

namespace losskit::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr Wanted kValueOnly{true, false, false, false};
constexpr const char* kSettings = "settings";
constexpr const char* kReadyGradient = "gradient";

/// The input's gradient costs least in the pass that takes the value. That is of no use if backward
/// will bring a gradient per term or has to make another pass anyway; and in float16 it would
/// underflow before a loss scale reaches it.
bool gradient_comes_with_value(const Call& call) {
  return call.reduction != Reduction::none && call.input.requires_grad() &&
         !call.target.requires_grad() && !(call.weight.defined() && call.weight.requires_grad()) &&
         call.input.scalar_type() != at::kHalf && call.input.is_cpu() &&
         !at::isTensorSubclassLike(call.input);
}

void save_call(AutogradContext& context, const Call& call) {
  variable_list tensors{call.input, call.target, call.weight};
  tensors.insert(tensors.end(), call.tensor_parameters.begin(), call.tensor_parameters.end());
  context.save_for_backward(std::move(tensors));

  c10::List<double> settings(call.values);
  settings.push_back(static_cast<double>(call.dim));
  settings.push_back(static_cast<double>(call.reduction));
  settings.push_back(static_cast<double>(call.result_type));
  context.saved_data[kSettings] = std::move(settings);
}

Call restore_call(AutogradContext& context, const formula::LossInfo& loss) {
  const variable_list tensors = context.get_saved_variables();
  Call call{.loss = &loss,
            .input = tensors[0],
            .target = tensors[1],
            .weight = tensors[2],
            .tensor_parameters = {tensors.begin() + 3, tensors.end()}};
  const c10::List<double> settings = context.saved_data[kSettings].toDoubleList();
  std::size_t next = 0;
  for (double& value : call.values) {
    value = settings[next++];
  }
  call.dim = static_cast<std::int64_t>(settings.get(next++));
  call.reduction = static_cast<Reduction>(settings.get(next++));
  call.result_type = static_cast<at::ScalarType>(settings.get(next));
  return call;
}

/// The gradient that forward left, if it is still there. Its new owner may change it in place, so
/// it is handed over only once.
at::Tensor take_ready_gradient(AutogradContext& context) {
  const auto found = context.saved_data.find(kReadyGradient);
  if (found == context.saved_data.end()) {
    return {};
  }
  at::Tensor gradient = std::move(found->second).toTensor();
  context.saved_data.erase(found);
  return gradient;
}

at::Tensor forward_pass(AutogradContext& context, const Call& call) {
  Results results = evaluate(call, {}, {true, gradient_comes_with_value(call), false, false});
  save_call(context, call);
  if (results[kInputGradient].defined()) {
    context.saved_data[kReadyGradient] = std::move(results[kInputGradient]);
  }
  return std::move(results[kValue]);
}

Results backward_pass(AutogradContext& context, const formula::LossInfo& loss,
                      const at::Tensor& upstream) {
  const Call call = restore_call(context, loss);
  const Wanted wanted{false, context.needs_input_grad(0), context.needs_input_grad(1),
                      call.weight.defined() && context.needs_input_grad(2)};
  at::Tensor ready = take_ready_gradient(context);
  if (at::GradMode::is_enabled() || is_transformed(upstream)) {
    return evaluate_tensor_form(call, upstream, wanted);
  }
  if (!ready.defined() || at::isTensorSubclassLike(upstream)) {
    ready.reset();
    return evaluate(call, upstream, wanted);
  }
  const auto factor = upstream.item<double>();
  if (factor == 0) {
    ready.zero_();
  } else if (factor != 1) {
    ready.mul_(factor);
  }
  return {at::Tensor(), std::move(ready)};
}

}  // namespace

template <class Formula>
struct LossFunction : torch::autograd::Function<LossFunction<Formula>> {
  static constexpr bool is_traceable = true;

  // The tensors are in `call` too; as arguments they become the node's inputs.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& /*input*/,
                            const at::Tensor& /*target*/,
                            const std::optional<at::Tensor>& /*weight*/, const Call& call) {
    return forward_pass(*context, call);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    static const formula::LossInfo& loss = formula::find_loss(Formula::name);
    Results results = backward_pass(*context, loss, upstream[0]);
    variable_list gradients(4);
    std::move(results.begin() + kInputGradient, results.end(), gradients.begin());
    return gradients;
  }
};

at::Tensor differentiable_loss(const Call& call) {
  static constexpr auto kApply = formula::AllLosses::map([]<class Formula>() {
    return +[](const Call& checked) -> at::Tensor {
      return LossFunction<Formula>::apply(checked.input, checked.target,
                                          std::optional(checked.weight), checked);
    };
  });
  const auto needs_gradient = [](const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled();
  };
  const auto any_parameter = [&](auto holds) {
    return std::any_of(call.tensor_parameters.begin(), call.tensor_parameters.end(), holds);
  };
  const auto any_operand = [&](auto holds) {
    return holds(call.input) || holds(call.target) || holds(call.weight);
  };

  // The hand-written gradients are for reverse mode and for the operands; autograd does the rest.
  if (any_operand(is_transformed) || any_parameter(is_transformed) ||
      any_parameter(needs_gradient)) {
    return evaluate_tensor_form(call, {}, kValueOnly)[kValue];
  }
  return any_operand(needs_gradient) ? kApply[call.loss->index()](call)
                                     : evaluate(call, {}, kValueOnly)[kValue];
}

}  // namespace losskit::ops
