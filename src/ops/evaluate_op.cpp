#include "ops/evaluate_op.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <algorithm>

#include "ops/fused.h"
#include "ops/tensor_form.h"

namespace losskit::ops {
namespace {

using OptionalTensor = std::optional<at::Tensor>;
using Backend = Results (*)(const Call&, const at::Tensor& upstream, const Wanted&);

/// Returns the wanted results only, since an op cannot return an undefined tensor.
template <Backend kBackend>
std::vector<at::Tensor> kernel(std::string_view loss, const at::Tensor& input,
                               const at::Tensor& target, const OptionalTensor& weight,
                               const OptionalTensor& upstream, at::ArrayRef<double> values,
                               at::TensorList tensor_parameters, std::int64_t dim,
                               std::int64_t reduction, at::ScalarType result_type, Wanted wanted) {
  Call call{.loss = &formula::find_loss(loss),
            .input = input,
            .target = target,
            .weight = weight.value_or(at::Tensor()),
            .tensor_parameters = tensor_parameters.vec(),
            .dim = dim,
            .reduction = static_cast<Reduction>(reduction),
            .result_type = result_type};
  std::copy_n(values.begin(), std::min(values.size(), call.values.size()), call.values.begin());
  std::vector<at::Tensor> defined;
  for (at::Tensor& result : kBackend(call, upstream.value_or(at::Tensor()), wanted)) {
    if (result.defined()) {
      defined.push_back(std::move(result));
    }
  }
  return defined;
}

Results shapes_only(const Call& call, const at::Tensor& /*upstream*/, const Wanted& wanted) {
  return allocate_results(call, wanted);
}

OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

}  // namespace

Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("losskit::_evaluate", "")
                             .typed<decltype(kernel<shapes_only>)>();
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  std::vector<at::Tensor> defined =
      op.call(call.loss->name, call.input, call.target, if_defined(call.weight),
              if_defined(upstream), call.values, call.tensor_parameters, call.dim,
              static_cast<std::int64_t>(call.reduction), call.result_type, wanted);
  Results results;
  auto next = defined.begin();
  for (std::size_t slot = 0; slot < results.size(); ++slot) {
    if (wanted[slot]) {
      results[slot] = std::move(*next++);
    }
  }
  return results;
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  library.def(
      "_evaluate(str loss, Tensor input, Tensor target, Tensor? weight, Tensor? upstream, "
      "float[] values, Tensor[] tensor_parameters, int dim, int reduction, ScalarType result_type, "
      "bool[4] wanted) -> Tensor[]",
      {at::Tag::pt2_compliant_tag});
  library.impl("_evaluate", c10::DispatchKey::CPU, TORCH_FN(kernel<evaluate_fused>));
  library.impl("_evaluate", c10::DispatchKey::Meta, TORCH_FN(kernel<shapes_only>));
  library.impl("_evaluate", c10::DispatchKey::CompositeExplicitAutograd,
               TORCH_FN(kernel<evaluate_tensor_form>));
  library.impl("_evaluate", c10::DispatchKey::Autograd,
               torch::autograd::autogradNotImplementedFallback());
}

}  // namespace losskit::ops
