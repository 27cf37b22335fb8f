#include "ops/evaluate_op.h"

#include <ATen/TracerMode.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <algorithm>

#include "ops/describe_call.h"
#include "ops/fused.h"
#include "ops/on_gpu.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"
#include "ops/tensor_form.h"

namespace losskit::ops {
namespace {

using OptionalTensor = std::optional<at::Tensor>;
using Backend = Results (*)(const Call&, const at::Tensor& upstream, const Wanted&);

/// Returns the wanted results only, since an op cannot return an undefined tensor.
template <Backend kBackend>
std::vector<at::Tensor> kernel(std::string_view loss, std::int64_t form, const at::Tensor& input,
                               const at::Tensor& target, const OptionalTensor& weight,
                               const OptionalTensor& upstream, at::TensorList tensor_parameters,
                               at::ArrayRef<double> numbers, Wanted wanted) {
  Call call{.loss = &formula::find_loss(loss, static_cast<formula::Form>(form)),
            .input = input,
            .target = target,
            .weight = weight.value_or(at::Tensor()),
            .tensor_parameters = tensor_parameters.vec()};
  Call::Settings settings;
  TORCH_CHECK(numbers.size() == settings.size(), "this graph was compiled with another losskit");
  std::ranges::copy(numbers, settings.begin());
  call.set(settings);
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

Results on_any_device(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  if (suits_gpu_kernels(call)) {
    return evaluate_on_gpu(call, upstream, wanted);
  }
  return call.input.is_cpu() ? evaluate_fused(call, upstream, wanted)
                             : evaluate_with_tensor_ops(call, upstream, wanted);
}

OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

}  // namespace

bool is_left_to_compiler(const Call& call) {
  using c10::impl::TorchDispatchModeTLS;
  const bool compiling =
      TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::FUNCTIONAL).has_value();
  if (!compiling || !call.input.is_cpu()) {
    return compiling;
  }
  // Below this size, the call of an op costs more than its kernel saves. A dynamic size is not
  // looked at, because that would add a guard and so a recompile.
  constexpr std::int64_t kSmall = 30'000;
  return call.loss->compiles_well ||
         call.input.sym_numel().maybe_as_int().value_or(kSmall) < kSmall;
}

bool has_kernels(const Call& call) { return call.input.is_cpu() || suits_gpu_kernels(call); }

Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("losskit::_evaluate", "")
                             .typed<decltype(kernel<shapes_only>)>();
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  if (!(call.input.is_meta() || has_kernels(call)) || is_left_to_compiler(call)) {
    return evaluate_with_tensor_ops(call, upstream, wanted);
  }
  const auto needs_dispatch = [](const at::Tensor& x) {
    return x.defined() && (x.is_meta() || !is_plain(x));
  };
  if (!call.any_tensor(needs_dispatch) && !needs_dispatch(upstream) &&
      !at::tracer::impl::is_dispatch_enabled()) {
    return on_any_device(call, upstream, wanted);
  }
  std::vector<at::Tensor> defined =
      op.call(call.loss->name, static_cast<std::int64_t>(call.loss->form), call.input, call.target,
              if_defined(call.weight), if_defined(upstream), call.tensor_parameters,
              call.settings(), wanted);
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
  if (is_second_copy()) {
    return;
  }
  library.def(
      "_evaluate(str loss, int form, Tensor input, Tensor target, Tensor? weight, Tensor? "
      "upstream, "
      "Tensor[] tensor_parameters, float[] settings, bool[4] wanted) -> Tensor[]",
      {at::Tag::pt2_compliant_tag});
  for (const c10::DispatchKey key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
    library.impl("_evaluate", key, TORCH_FN(kernel<on_any_device>));
  }
  library.impl("_evaluate", c10::DispatchKey::Meta, TORCH_FN(kernel<shapes_only>));
  library.impl("_evaluate", c10::DispatchKey::Autograd,
               torch::autograd::autogradNotImplementedFallback());
}

}  // namespace losskit::ops
