#include "ops/loss_ops.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/scalar_tensor.h>
#include <torch/library.h>

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "formula/message.h"
#include "ops/autograd.h"
#include "ops/call.h"
#include "ops/describe_call.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"
#include "ops/tensor/tensor_form.h"
#include "ops/tracing.h"

namespace losskit::ops {
namespace {

using formula::Domain;
using formula::LossInfo;
using formula::Parameter;

// An op's arguments are: input, target, the parameters other than flags; and as keywords weight,
// reduction, dim and auto_scale (each where it applies), then the flags.

bool takes_reduction(const LossInfo& loss) { return loss.family != formula::Family::log_mean; }
bool takes_dim(const LossInfo& loss) {
  return formula::has_term_per_sample(loss.family) || loss.family == formula::Family::residual;
}
bool takes_auto_scale(const LossInfo& loss) { return loss.scale_parameter().has_value(); }
bool is_flag(const Parameter& parameter) { return parameter.domain == Domain::flag; }

std::size_t count_reals(const LossInfo& loss) {
  return std::count_if(loss.parameters.begin(), loss.parameters.end(),
                       [](const Parameter& parameter) { return parameter.is_real(); });
}

/// Bit i of `tensors` is set in the overload that takes real parameter i as a tensor.
std::string overload_name(const LossInfo& loss, unsigned tensors) {
  std::string name;
  for (std::size_t i = 0; tensors != 0 && i < count_reals(loss); ++i) {
    name.append(i == 0 ? "" : "_").append((tensors >> i & 1U) != 0 ? "Tensor" : "Scalar");
  }
  return name;
}

std::string schema(const LossInfo& loss, unsigned tensors) {
  std::string positional;
  std::string flags;
  for (std::size_t i = 0; i < loss.parameters.size(); ++i) {
    const Parameter& parameter = loss.parameters[i];
    if (is_flag(parameter)) {
      flags += formatted(", bool {}=False", parameter.name);
      continue;
    }
    // Scalar, not float: Python would turn a tensor into a float, and lose its gradient.
    positional +=
        formatted("{}{}", (tensors >> i & 1U) != 0 ? ", Tensor " : ", Scalar ", parameter.name);
    // Only trailing arguments may have defaults.
    if (parameter.default_value && tensors >> i == 0) {
      positional += formatted("={}", *parameter.default_value);
    }
  }
  return formatted(
      "{}{}{}(Tensor input, Tensor target{}, *, Tensor? weight=None{}{}{}{}) -> Tensor",
      loss.op_name(), tensors == 0 ? "" : ".", overload_name(loss, tensors), positional,
      takes_reduction(loss) ? ", str reduction=\"mean\"" : "",
      takes_dim(loss) ? ", int? dim=None" : "",
      takes_auto_scale(loss) ? ", bool auto_scale=False" : "", flags);
}

void read_parameters(Call& call, const c10::IValue*& argument) {
  const LossInfo& loss = *call.loss;
  const bool any_tensor = std::any_of(argument, argument + count_reals(loss),
                                      [](const c10::IValue& value) { return value.isTensor(); });
  for (std::size_t i = 0; i < loss.parameters.size() && !is_flag(loss.parameters[i]); ++i) {
    const c10::IValue& value = *argument++;
    if (value.isTensor()) {
      call.tensor_parameters.push_back(value.toTensor());
      continue;
    }
    call.values[i] = value.toScalar().toDouble();
    formula::check_parameter(loss, loss.parameters[i], call.values[i]);
    if (any_tensor && loss.parameters[i].is_real()) {
      call.tensor_parameters.push_back(at::scalar_tensor(call.values[i], at::kDouble));
    }
  }
}

/// The scale is taken about 0: about their median, the residuals of a model that is still far off
/// would all count as outliers.
void scale_to_residuals(Call& call) {
  for (std::size_t i = call.tensor_parameters.size(); i < count_reals(*call.loss); ++i) {
    call.tensor_parameters.push_back(at::scalar_tensor(call.values[i], call.compute_type()));
  }
  const at::Tensor r = call.target.detach().to(call.compute_type()) - call.input.detach();
  const bool per_sample = call.weight.defined() && call.weight.dim() > 0 && call.dim >= 0;
  const at::Tensor scale =
      mad_scale(r, per_sample ? call.weight.unsqueeze(call.dim) : call.weight, /*center=*/false);
  const std::size_t place = call.loss->scale_parameter().value_or(0);
  at::Tensor& parameter = call.tensor_parameters[place];
  if (is_plain_cpu(parameter) && !is_transformed(parameter)) {
    formula::check_parameter(*call.loss, call.loss->parameters[place], first_element(parameter));
  }
  // A NaN residual is to show in the loss, not as a bad parameter.
  parameter = (parameter * scale.nan_to_num(1)).clamp(1.01e-18, 0.99e18);
}

/// Parameters that the host can read, and that need no gradient, are quicker as numbers.
void read_plain_parameters(Call& call) {
  const auto is_number = [](const at::Tensor& x) {
    return x.is_cpu() && is_readable(x) && !x.requires_grad();
  };
  if (!std::ranges::all_of(call.tensor_parameters, is_number)) {
    return;
  }
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    call.values[i] = first_element(call.tensor_parameters[i]);
    formula::check_parameter(*call.loss, call.loss->parameters[i], call.values[i]);
  }
  call.tensor_parameters.clear();
}

Call read_call(const LossInfo& loss, const c10::IValue* argument) {
  Call call{.loss = &loss, .input = argument[0].toTensor(), .target = argument[1].toTensor()};
  argument += 2;
  read_parameters(call, argument);
  call.weight = argument++->toOptional<at::Tensor>().value_or(at::Tensor());
  if (takes_reduction(loss)) {
    call.reduction = parse_name<Reduction>(argument++->toStringView(), "reduction");
  }
  const auto dim = takes_dim(loss) ? argument++->toOptional<std::int64_t>() : std::nullopt;
  const bool auto_scale = takes_auto_scale(loss) && argument++->toBool();
  for (std::size_t i = 0; i < loss.parameters.size(); ++i) {
    if (is_flag(loss.parameters[i])) {
      call.values[i] = argument++->toBool() ? 1 : 0;
    }
  }
  if (dim && loss.family == formula::Family::residual) {
    call.loss = loss.find(formula::Form::norm);
  }
  complete_call(call, dim);
  if (auto_scale) {
    scale_to_residuals(call);
  }
  read_plain_parameters(call);
  return call;
}

class LossKernel : public c10::OperatorKernel {
 public:
  LossKernel(const LossInfo& loss, Implementation implementation)
      : loss_(loss), implementation_(implementation) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  c10::Stack* stack) const {
    const std::size_t count = op.schema().arguments().size();
    at::Tensor value = implementation_(read_call(loss_, &torch::jit::peek(*stack, 0, count)));
    torch::jit::drop(*stack, count);
    stack->emplace_back(std::move(value));
  }

 private:
  const LossInfo& loss_;
  Implementation implementation_;
};

/// The overloads of each loss's op, by its index.
std::vector<c10::OperatorHandle>& overloads_of(const LossInfo& loss) {
  static auto* const all =
      new std::array<std::vector<c10::OperatorHandle>, formula::kCatalogCapacity>;
  return (*all)[loss.index()];
}

void define_op(const LossInfo& loss, unsigned tensors, torch::Library& library) {
  const std::string text = schema(loss, tensors);
  const std::string name = text.substr(0, text.find('('));
  const auto implement = [&](c10::DispatchKey key, Implementation implementation) {
    library.impl(name.c_str(), key,
                 torch::CppFunction::makeFromBoxedFunctor(
                     std::make_unique<LossKernel>(loss, implementation)));
  };
  library.def(text.c_str(), {at::Tag::pt2_compliant_tag});
  implement(c10::DispatchKey::CompositeImplicitAutograd, differentiable_loss);
  // torch.func refuses a C++ autograd Function.
  implement(c10::DispatchKey::FuncTorchDynamicLayerFrontMode, tensor_form_loss);
}

at::Tensor call_op(const LossInfo& loss, const at::Tensor& input, const at::Tensor& target,
                   c10::ArrayRef<Real> parameters, const LossOptions& options) {
  const bool shifts = std::any_of(loss.parameters.begin(), loss.parameters.end(), is_flag);
  LOSSKIT_CHECK_VALUE(shifts || !options.shifted, "{} has no option shifted", loss.op_name());
  LOSSKIT_CHECK_VALUE(takes_dim(loss) || !options.dim,
                      "{} has one term per element, and so no option dim", loss.op_name());
  LOSSKIT_CHECK_VALUE(takes_auto_scale(loss) || !options.auto_scale,
                      "{} has no scale, and so no option auto_scale", loss.op_name());
  LOSSKIT_CHECK_VALUE(takes_reduction(loss) || options.reduction == Reduction::mean,
                      "{} is one value for the batch, and so takes no reduction", loss.op_name());

  c10::Stack stack;
  stack.reserve(2 + formula::kMostParameters + 4);
  torch::jit::push(stack, input, target);
  unsigned tensors = 0;
  for (std::size_t i = 0; i < loss.parameters.size() && !is_flag(loss.parameters[i]); ++i) {
    const Parameter& parameter = loss.parameters[i];
    if (i >= parameters.size()) {
      LOSSKIT_CHECK_VALUE(parameter.default_value, "{}: {} is required", loss.op_name(),
                          parameter.name);
      stack.emplace_back(*parameter.default_value);
    } else if (const auto* tensor = std::get_if<at::Tensor>(&parameters[i])) {
      LOSSKIT_CHECK_TYPE(parameter.is_real(), "{}: {} must be a number", loss.op_name(),
                         parameter.name);
      stack.emplace_back(*tensor);
      tensors |= 1U << i;
    } else {
      stack.emplace_back(std::get<double>(parameters[i]));
    }
  }
  stack.push_back(options.weight.defined() ? c10::IValue(options.weight) : c10::IValue());
  if (takes_reduction(loss)) {
    stack.emplace_back(name_of(options.reduction));
  }
  if (takes_dim(loss)) {
    stack.emplace_back(options.dim);
  }
  if (takes_auto_scale(loss)) {
    stack.emplace_back(options.auto_scale);
  }
  if (shifts) {
    stack.emplace_back(options.shifted);
  }
  overloads_of(loss).at(tensors).callBoxed(stack);
  return std::move(stack.back()).toTensor();
}

}  // namespace

at::Tensor call_spec(const formula::Spec& spec, const at::Tensor& input, const at::Tensor& target,
                     LossOptions options) {
  LOSSKIT_CHECK_VALUE(spec.loss->origin().form == formula::Form::listed,
                      "the loss '{}' depends on the output layer; use classification_loss or fit",
                      spec.loss->name);
  c10::SmallVector<Real, formula::kMostParameters> parameters;
  for (std::size_t i = 0; i < spec.loss->parameters.size(); ++i) {
    if (is_flag(spec.loss->parameters[i])) {
      options.shifted = options.shifted || spec.values[i] != 0;
    } else {
      parameters.emplace_back(spec.values[i]);
    }
  }
  if (spec.loss->form == formula::Form::norm && !options.dim) {
    LOSSKIT_CHECK_VALUE(
        input.dim() == 2,
        "{}: norm=true needs dim, the axis of a sample's outputs, unless the input is 2-D",
        spec.loss->op_name());
    options.dim = 1;
  }
  return call_op(spec.loss->origin(), input, target, parameters, options);
}

void register_losses(std::span<const LossInfo> losses) {
  const std::string op_namespace(losses.front().op_namespace);
  const bool defined_already = is_second_copy() && op_namespace == formula::kOwnNamespace;
  // Never destroyed, like the catalog.
  static auto* const libraries = new std::list<torch::Library>;
  torch::Library& library = libraries->emplace_back(torch::Library::FRAGMENT, op_namespace,
                                                    std::nullopt, __FILE__, __LINE__);
  for (const LossInfo& loss : formula::add_to_catalog(losses)) {
    // Python tries overloads in this order, and each miss costs an exception: numbers come first.
    for (unsigned tensors = 0;
         loss.form == formula::Form::listed && tensors < 1U << count_reals(loss); ++tensors) {
      if (!defined_already) {
        define_op(loss, tensors, library);
      }
      overloads_of(loss).push_back(c10::Dispatcher::singleton().findSchemaOrThrow(
          formatted("{}::{}", op_namespace, loss.op_name()).c_str(),
          overload_name(loss, tensors).c_str()));
    }
  }
}

}  // namespace losskit::ops

namespace losskit {

at::Tensor detail::call_loss(std::string_view name, const at::Tensor& input,
                             const at::Tensor& target, c10::ArrayRef<Real> parameters,
                             const LossOptions& options) {
  return ops::call_op(formula::find_loss(name), input, target, parameters, options);
}

}  // namespace losskit
