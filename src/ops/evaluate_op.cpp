#include "ops/evaluate_op.h"

#include <ATen/TracerMode.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <algorithm>

#include "formula/message.h"
#include "ops/describe_call.h"
#include "ops/fused.h"
#include "ops/on_gpu.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"
#include "ops/tensor/tensor_form.h"
#include "ops/tracing.h"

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
  Call::Settings settings;
  LOSSKIT_CHECK(
      numbers.size() == settings.size(),
      "this graph was compiled with another version of losskit; delete torch.compile's cache");
  Call call{.loss = formula::find_loss(loss).find(static_cast<formula::Form>(form)),
            .input = input,
            .target = target,
            .weight = weight.value_or(at::Tensor()),
            .tensor_parameters = tensor_parameters.vec()};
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
  return call.input.is_cpu()
             ? evaluate_fused(call, upstream, wanted, allocate_results(call, wanted))
             : evaluate_with_tensor_ops(call, upstream, wanted);
}

OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

/// Whether a compiler would lose by fusing the call's tensor ops with their neighbours.
bool beats_compiler(const Call& call) {
  // Below this size, the call of an op costs more than its kernel saves. A dynamic size is not
  // looked at, because that would add a guard and so a recompile.
  constexpr std::int64_t kSmall = 30'000;
  return call.input.is_cpu() && !call.loss->compiles_well &&
         call.input.sym_numel().maybe_as_int().value_or(kSmall) >= kSmall;
}

}  // namespace

bool takes_kernels(const Call& call) {
  const bool exist = call.input.is_cpu() ? !without_cpu_kernels.load(std::memory_order_relaxed)
                                         : call.input.is_meta() || suits_gpu_kernels(call);
  return exist && !call.ignored_label && !call.any_tensor(is_subclass) &&
         (!is_traced() || (beats_compiler(call) && !is_exporting()));
}

Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("losskit::_evaluate", "")
                             .typed<decltype(kernel<shapes_only>)>();
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  if (!takes_kernels(call)) {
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
