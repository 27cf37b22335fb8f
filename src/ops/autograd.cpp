#include "ops/autograd.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <functional>

#include "ops/describe_call.h"
#include "ops/evaluate_op.h"
#include "ops/on_gpu.h"
#include "ops/plain_tensor.h"
#include "ops/tensor_form.h"

namespace losskit::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr const char* kSettings = "settings";
constexpr const char* kReadyGradient = "gradient";

/// The input's gradient costs least in the pass that takes the value. That is of no use if backward
/// will bring a gradient per term or has to make another pass anyway. And in a type with less range
/// than the one computed in, it could overflow or underflow before the incoming gradient scales it.
bool gradient_comes_with_value(const Call& call) {
  const at::ScalarType type = call.input.scalar_type();
  return call.reduction != Reduction::none && call.input.requires_grad() &&
         !call.target.requires_grad() && !(call.weight.defined() && call.weight.requires_grad()) &&
         (type == at::kBFloat16 ? at::kFloat : type) == call.compute_type() && has_kernels(call) &&
         !is_left_to_compiler(call);
}

void save_call(AutogradContext& context, const Call& call) {
  variable_list tensors{call.input, call.target};
  if (call.weight.defined() || !call.tensor_parameters.empty()) {
    tensors.push_back(call.weight);
    tensors.insert(tensors.end(), call.tensor_parameters.begin(), call.tensor_parameters.end());
  }
  context.save_for_backward(std::move(tensors));
  c10::List<double> settings;
  settings.reserve(Call::Settings().size() + 1);
  for (const double setting : call.settings()) {
    settings.push_back(setting);
  }
  settings.push_back(static_cast<double>(call.loss->index()));
  context.saved_data[kSettings] = std::move(settings);
}

Call restore_call(AutogradContext& context) {
  variable_list tensors = context.get_saved_variables();
  const auto saved = context.saved_data[kSettings].toListRef();
  Call call{.loss = &formula::catalog()[static_cast<std::size_t>(saved.back().toDouble())],
            .input = std::move(tensors[0]),
            .target = std::move(tensors[1])};
  Call::Settings settings;
  std::transform(saved.begin(), saved.end() - 1, settings.begin(),
                 std::mem_fn(&c10::IValue::toDouble));
  call.set(settings);
  if (tensors.size() > 2) {
    call.weight = std::move(tensors[2]);
    call.tensor_parameters.assign(tensors.begin() + 3, tensors.end());
  }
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

Results operand_gradients(AutogradContext& context, const Call& call, const at::Tensor& upstream) {
  const Wanted wanted{false, context.needs_input_grad(0), context.needs_input_grad(1),
                      call.weight.defined() && context.needs_input_grad(2)};
  if (wanted == Wanted{}) {
    return {};
  }
  at::Tensor ready = take_ready_gradient(context);
  if (at::GradMode::is_enabled() || is_transformed(upstream)) {
    return evaluate_tensor_form(call, upstream, wanted);
  }
  if (!ready.defined()) {
    return evaluate(call, upstream, wanted);
  }
  if (!is_plain(ready) || !is_plain(upstream)) {
    return {at::Tensor(), at::where(upstream == 0, 0, ready * upstream)};
  }
  if (has_gpu_kernels(ready.device())) {
    rescale_on_gpu(ready, upstream);
  } else if (const double factor = first_element(upstream); factor == 0) {
    ready.zero_();
  } else if (factor != 1) {
    ready.mul_(factor);
  }
  return {at::Tensor(), std::move(ready)};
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
  Results results = evaluate(call, {}, {true, gradient_comes_with_value(call), false, false});
  save_call(context, call);
  if (results[kInputGradient].defined()) {
    context.saved_data[kReadyGradient] = std::move(results[kInputGradient]);
  }
  return std::move(results[kValue]);
}

variable_list backward_pass(AutogradContext& context, const at::Tensor& upstream) {
  const Call call = restore_call(context);
  Results results = operand_gradients(context, call, upstream);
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
