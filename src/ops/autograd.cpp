#include "ops/autograd.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/where.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <functional>

#include "ops/describe_call.h"
#include "ops/evaluate_op.h"
#include "ops/fused.h"
#include "ops/on_gpu.h"
#include "ops/plain_tensor.h"
#include "ops/tensor/tensor_form.h"
#include "ops/tracing.h"

namespace losskit::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr const char* kSettings = "settings";

/// What forward has done of the input's gradient, which costs least in the pass that takes the
/// value.
enum class HeadStart : std::uint8_t {
  none,
  gradient,    // a kernel has left it, as for an incoming gradient of 1
  tensor_ops,  // see begin_with_tensor_ops
};

/// All of it is saved as autograd's variables, so that hooks such as checkpointing's see it.
struct Saved {
  Call call;
  HeadStart head_start;
  variable_list kept;
};

/// A gradient that a kernel writes early must later be scaled. In a narrower type than the one
/// computed in, that would round twice, and could overflow or underflow in between.
bool can_be_scaled(const Call& call) { return call.input.scalar_type() == call.compute_type(); }

HeadStart choose_head_start(const Call& call) {
  if (!call.input.requires_grad() || call.target.requires_grad() ||
      (call.weight.defined() && call.weight.requires_grad())) {
    return HeadStart::none;
  }
  if (!takes_kernels(call)) {
    return is_eager(call) ? HeadStart::tensor_ops : HeadStart::none;
  }
  // The host can tell when a bfloat16 gradient needs no scaling, which is the usual case.
  const bool may_serve =
      can_be_scaled(call) || (call.input.scalar_type() == at::kBFloat16 &&
                              call.compute_type() == at::kFloat && is_plain_cpu(call.input));
  // Hooks are there to save memory, and would drop or move the gradient.
  return may_serve && !call.input.is_meta() && call.reduction != Reduction::none &&
                 !at::SavedTensorDefaultHooks::get_hooks()
             ? HeadStart::gradient
             : HeadStart::none;
}

void save(AutogradContext& context, const Call& call, HeadStart head_start, variable_list tensors) {
  c10::List<double> settings;
  settings.reserve(Call::Settings().size() + 3);
  for (const double setting : call.settings()) {
    settings.push_back(setting);
  }
  settings.push_back(static_cast<double>(call.loss->index()));
  settings.push_back(static_cast<double>(head_start));
  settings.push_back(static_cast<double>(tensors.size()));
  context.saved_data[kSettings] = std::move(settings);

  tensors.insert(tensors.end(), {call.input, call.target});
  if (call.weight.defined() || !call.tensor_parameters.empty()) {
    tensors.push_back(call.weight);
    tensors.insert(tensors.end(), call.tensor_parameters.begin(), call.tensor_parameters.end());
  }
  context.save_for_backward(std::move(tensors));
}

Saved restore(AutogradContext& context) {
  const auto numbers = context.saved_data[kSettings].toListRef();
  Call::Settings settings;
  std::transform(numbers.begin(), numbers.begin() + settings.size(), settings.begin(),
                 std::mem_fn(&c10::IValue::toDouble));
  const auto extra = [&](std::size_t i) {
    return static_cast<int>(numbers[settings.size() + i].toDouble());
  };

  variable_list tensors = context.get_saved_variables();
  const auto operands = tensors.begin() + extra(2);
  Call call{.loss = &formula::catalog()[extra(0)],
            .input = std::move(operands[0]),
            .target = std::move(operands[1])};
  call.set(settings);
  if (tensors.end() - operands > 2) {
    call.weight = std::move(operands[2]);
    call.tensor_parameters.assign(operands + 3, tensors.end());
  }
  tensors.erase(operands, tensors.end());
  return {std::move(call), static_cast<HeadStart>(extra(1)), std::move(tensors)};
}

/// Scales the gradient that a kernel has left. Undefined if it has to be computed again.
at::Tensor hand_over(const Call& call, const at::Tensor& gradient, const at::Tensor& upstream) {
  if (!is_plain(gradient) || !is_plain(upstream)) {
    return can_be_scaled(call) ? at::where(upstream == 0, 0, gradient * upstream) : at::Tensor();
  }
  // Its new owner may change it in place, and so only the graph's last backward may have it.
  if (torch::autograd::get_current_graph_task_keep_graph()) {
    return {};
  }
  if (can_be_scaled(call) && has_gpu_kernels(gradient.device())) {
    rescale_on_gpu(gradient, upstream);
    return gradient;
  }
  const double factor = first_element(upstream);
  if (factor == 1 || factor == 0) {
    return factor == 1 ? gradient : gradient.zero_();
  }
  if (can_be_scaled(call)) {
    return gradient.mul_(factor);
  }
  return call.any_tensor(std::not_fn(is_plain))
             ? at::Tensor()
             : evaluate_fused(call, upstream, kInputGradientOnly,
                              {at::Tensor(), gradient})[kInputGradient];
}

Results operand_gradients(AutogradContext& context, const Saved& saved,
                          const at::Tensor& upstream) {
  const Call& call = saved.call;
  const Wanted wanted{false, context.needs_input_grad(0), context.needs_input_grad(1),
                      call.weight.defined() && context.needs_input_grad(2)};
  if (wanted == Wanted{}) {
    return {};
  }
  if (at::GradMode::is_enabled() || is_transformed(upstream)) {
    return evaluate_tensor_form(call, upstream, wanted);
  }
  at::Tensor gradient;
  if (saved.head_start == HeadStart::gradient) {
    gradient = hand_over(call, saved.kept[0], upstream);
  } else if (saved.head_start == HeadStart::tensor_ops && is_eager(call)) {
    gradient = finish_with_tensor_ops(call, saved.kept, upstream);
  }
  return gradient.defined() ? Results{at::Tensor(), std::move(gradient)}
                            : evaluate(call, upstream, wanted);
}

/// Where the formula has no hand-written derivative in the parameter, autograd supplies it.
at::Tensor parameter_gradient(Call call, std::size_t index, const at::Tensor& upstream) {
  const bool create_graph = at::GradMode::is_enabled();
  const formula::LossInfo* derivative = call.loss->find(formula::derivative_form(index));
  if (derivative != nullptr && !create_graph && !is_transformed(upstream)) {
    call.loss = derivative;
    call.result_type = call.compute_type();
    const at::Tensor slopes = evaluate(call, {}, kValueOnly)[kValue];
    return at::where(upstream == 0, 0, slopes * upstream)
        .sum()
        .to(call.tensor_parameters[index].options());
  }
  const at::AutoGradMode with_grad(true);
  // The alias leaves out any path to the parameter through the operands.
  at::Tensor& parameter = call.tensor_parameters[index];
  parameter = parameter.alias();
  const at::Tensor value = evaluate_tensor_form(call, upstream.detach(), kValueOnly)[kValue];
  return torch::autograd::grad({value}, {parameter}, {upstream}, create_graph, create_graph)[0];
}

}  // namespace

at::Tensor forward_pass(AutogradContext& context, const Call& call) {
  const HeadStart head_start = choose_head_start(call);
  Begun begun;
  if (head_start == HeadStart::tensor_ops) {
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    begun = begin_with_tensor_ops(call);
  } else {
    Results results = evaluate(call, {}, {true, head_start == HeadStart::gradient, false, false});
    begun.value = std::move(results[kValue]);
    if (head_start == HeadStart::gradient) {
      begun.kept.push_back(std::move(results[kInputGradient]));
    }
  }
  save(context, call, head_start, std::move(begun.kept));
  return std::move(begun.value);
}

variable_list backward_pass(AutogradContext& context, const at::Tensor& upstream) {
  const Saved saved = restore(context);
  const Call& call = saved.call;
  Results results = operand_gradients(context, saved, upstream);
  variable_list gradients(std::make_move_iterator(results.begin() + kInputGradient),
                          std::make_move_iterator(results.end()));
  const std::size_t first_edge = call.weight.defined() ? 3 : 2;
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    gradients.push_back(context.needs_input_grad(first_edge + i)
                            ? parameter_gradient(call, i, upstream)
                            : at::Tensor());
  }
  gradients.emplace_back();
  return gradients;
}

at::Tensor differentiable_loss(const Call& call) {
  const auto needs_gradient = [](const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled();
  };
  if (call.any_tensor(is_transformed)) {
    return tensor_form_loss(call);
  }
  return call.any_tensor(needs_gradient) ? call.loss->apply_function(call)
                                         : evaluate(call, {}, kValueOnly)[kValue];
}

}  // namespace losskit::ops
