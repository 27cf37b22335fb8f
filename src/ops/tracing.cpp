#include "ops/tracing.h"

#include <ATen/TracerMode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_assert_async.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/library.h>

#include "formula/message.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"

namespace losskit::ops {
namespace {

using c10::impl::TorchDispatchModeKey;

bool is_active(TorchDispatchModeKey mode) {
  return c10::impl::TorchDispatchModeTLS::get_mode(mode).has_value();
}

/// Calls an op that the Python package implements, out of any tracer's sight.
template <class Answer>
std::optional<Answer> ask_python(const char* name, c10::Stack arguments) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
  if (!op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd)) {
    return std::nullopt;
  }
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, arguments);
  return arguments.back().to<Answer>();
}

}  // namespace

bool is_traced() {
  return c10::impl::TorchDispatchModeTLS::any_modes_set() &&
         (is_active(TorchDispatchModeKey::FUNCTIONAL) || is_active(TorchDispatchModeKey::PROXY));
}

bool is_exporting() {
  return is_traced() && ask_python<bool>("losskit::_is_exporting", {}).value_or(true);
}

bool is_subclass(const at::Tensor& tensor) {
  if (!tensor.key_set().has(c10::DispatchKey::Python)) {
    return false;
  }
  // A compiler's own tensors are subclasses too, but stand for plain ones.
  const bool is_fake = tensor.has_storage() && tensor.storage().device_type() == at::kMeta;
  return ask_python<bool>("losskit::_is_subclass", {tensor}).value_or(!is_fake && !is_traced());
}

bool is_eager(const Call& call) {
  return !is_traced() && !call.any_tensor([](const at::Tensor& tensor) {
    return is_subclass(tensor) || tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
  });
}

bool is_transformed(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kWrappers{c10::DispatchKey::FuncTorchGradWrapper,
                                          c10::DispatchKey::FuncTorchBatched,
                                          c10::DispatchKey::Batched};
  return tensor.defined() &&
         (!(tensor.key_set() & kWrappers).empty() || tensor._fw_grad(/*level=*/0).defined());
}

bool is_readable(const at::Tensor& tensor) {
  return is_plain(tensor) && !is_transformed(tensor) && !at::tracer::impl::is_dispatch_enabled();
}

void refuse_if(const at::Tensor& condition, const std::string& message) {
  // Neither DTensor nor vmap has a rule for asserting. Each rank checks its own shard.
  const at::Tensor local =
      is_subclass(condition)
          ? ask_python<at::Tensor>("losskit::_local_part", {condition}).value_or(condition)
          : condition;
  if (is_plain_cpu(local)) {
    LOSSKIT_CHECK_VALUE(!local.item<bool>(), "{}", message);
  } else if (!is_transformed(local)) {
    at::_assert_async(local.logical_not(), message);
  }
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (!is_second_copy()) {
    library.def("_is_exporting() -> bool");
    library.def("_is_subclass(Tensor tensor) -> bool");
    library.def("_local_part(Tensor tensor) -> Tensor");
  }
}

}  // namespace losskit::ops
