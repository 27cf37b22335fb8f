#include "ops/call.h"

#include <ATen/autocast_mode.h>

#include <algorithm>

#include "formula/message.h"
#include "kernels/cpu/convert.h"

namespace losskit::ops {
namespace {

std::int64_t checked_dim(const Call& call, std::optional<std::int64_t> dim) {
  const std::int64_t rank = call.input.dim();
  LOSSKIT_CHECK_VALUE(dim || rank == 2,
                      "{}: dim, the axis of a sample's outputs, may be left out only for a 2-D "
                      "input, but input has shape {}{}",
                      call.loss->op_name(), call.input.sym_sizes(),
                      rank == 1 ? "; for one output per sample, use input.unsqueeze(1)" : "");
  const std::int64_t given = dim.value_or(1);
  LOSSKIT_CHECK_VALUE(-rank <= given && given < rank,
                      "{}: dim must be from {} to {} for an input of shape {}, but got dim={}",
                      call.loss->op_name(), -rank, rank - 1, call.input.sym_sizes(), given);
  const std::int64_t axis = given < 0 ? given + rank : given;
  const c10::SymInt outputs = call.input.sym_size(axis);
  LOSSKIT_CHECK_VALUE(outputs >= call.loss->fewest_outputs,
                      "{}: a sample needs {} or more outputs, but input has shape {} and dim={}",
                      call.loss->op_name(), call.loss->fewest_outputs, call.input.sym_sizes(),
                      given);
  LOSSKIT_CHECK_VALUE(!call.loss->most_outputs || outputs <= *call.loss->most_outputs,
                      "{}: a sample may have at most {} outputs, but has {}", call.loss->op_name(),
                      *call.loss->most_outputs, outputs);
  return axis;
}

at::ScalarType result_type(const Call& call) {
  const at::ScalarType type =
      c10::promoteTypes(call.input.scalar_type(), call.target.scalar_type());
  LOSSKIT_CHECK_TYPE(c10::isFloatingType(type),
                     "{}: input or target must be floating point, but they are {} and {}",
                     call.loss->op_name(), call.input.scalar_type(), call.target.scalar_type());
  return widened_by_autocast(type, call.input.device().type());
}

}  // namespace

void check_tensor(const Call& call, const at::Tensor& tensor, std::string_view name) {
  LOSSKIT_CHECK_VALUE(tensor.defined(), "{}: {} is undefined", call.loss->op_name(), name);
  LOSSKIT_CHECK_TYPE(tensor.layout() == at::kStrided && !tensor.is_nested(),
                     "{}: {} must be a dense tensor, not a sparse or nested one",
                     call.loss->op_name(), name);
  LOSSKIT_CHECK_TYPE(
      cpu::is_convertible(tensor.scalar_type()),
      "{}: {} has type {}; it must be float16, bfloat16, float32, float64, an integer type or bool",
      call.loss->op_name(), name, tensor.scalar_type());
  // As everywhere in torch, a 0-d CPU tensor goes with any device.
  LOSSKIT_CHECK_VALUE(
      tensor.device() == call.input.device() || (tensor.dim() == 0 && tensor.is_cpu()),
      "{}: {} is on {} but input is on {}; they must be on the same device", call.loss->op_name(),
      name, tensor.device(), call.input.device());
}

void check_weight_shape(const at::Tensor& weight, c10::SymIntArrayRef terms,
                        std::string_view caller) {
  const auto sizes = weight.sym_sizes();
  const auto broadcasts = [](const c10::SymInt& size, const c10::SymInt& wanted) {
    return size == wanted || size == 1;
  };
  LOSSKIT_CHECK_VALUE(sizes.empty() || std::equal(sizes.begin(), sizes.end(), terms.begin(),
                                                  terms.end(), broadcasts),
                      "{}: weight has shape {} but the terms have shape {}; it must be 0-d, or "
                      "have the terms' rank and broadcast to them",
                      caller, sizes, terms);
}

Call::Settings Call::settings() const {
  const LabelCoding coding = labels.value_or(LabelCoding{});
  Settings settings{static_cast<double>(dim),
                    static_cast<double>(reduction),
                    static_cast<double>(result_type),
                    labels ? static_cast<double>(coding.output) : -1,
                    coding.on,
                    coding.off,
                    ignored_label ? 1.0 : 0.0,
                    static_cast<double>(ignored_label.value_or(0))};
  std::ranges::copy(values, settings.end() - values.size());
  return settings;
}

void Call::set(const Settings& settings) {
  dim = static_cast<std::int64_t>(settings[0]);
  reduction = static_cast<Reduction>(settings[1]);
  result_type = static_cast<at::ScalarType>(settings[2]);
  if (settings[3] >= 0) {
    labels = {static_cast<Output>(settings[3]), settings[4], settings[5]};
  }
  if (settings[6] != 0) {
    ignored_label = static_cast<std::int64_t>(settings[7]);
  }
  std::copy(settings.end() - values.size(), settings.end(), values.begin());
}

at::ScalarType widened_by_autocast(at::ScalarType type, c10::DeviceType device) {
  const bool widens = c10::isReducedFloatingType(type) &&
                      at::autocast::is_autocast_available(device) &&
                      at::autocast::is_autocast_enabled(device);
  return widens ? at::kFloat : type;
}

c10::SymDimVector Call::term_sizes() const {
  c10::SymDimVector sizes(input.sym_sizes().begin(), input.sym_sizes().end());
  if (dim >= 0) {
    sizes.erase(sizes.begin() + dim);
  }
  return sizes;
}

void complete_call(Call& call, std::optional<std::int64_t> dim) {
  check_tensor(call, call.input, "input");
  check_tensor(call, call.target, "target");
  LOSSKIT_CHECK_VALUE(call.input.sym_sizes() == call.target.sym_sizes(),
                      "{}: input has shape {} but target has shape {}; they must be equal",
                      call.loss->op_name(), call.input.sym_sizes(), call.target.sym_sizes());
  if (formula::has_term_per_sample(call.loss->family)) {
    call.dim = checked_dim(call, dim);
  }
  if (call.weight.defined()) {
    check_tensor(call, call.weight, "weight");
    check_weight_shape(call.weight, call.term_sizes(), call.loss->op_name());
  }
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    const at::Tensor& parameter = call.tensor_parameters[i];
    const std::string_view name = call.loss->parameters[i].name;
    check_tensor(call, parameter, name);
    LOSSKIT_CHECK_VALUE(parameter.dim() == 0,
                        "{}: {} must be a number or a 0-d tensor, but has shape {}",
                        call.loss->op_name(), name, parameter.sym_sizes());
  }
  call.result_type = result_type(call);
}

}  // namespace losskit::ops
