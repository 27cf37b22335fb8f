#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>
#include <torch/library.h>

#include <limits>
#include <span>

#include "formula/message.h"
#include "kernels/cpu/median.h"
#include "losskit/losses.h"
#include "ops/call.h"
#include "ops/registration.h"
#include "ops/tracing.h"

namespace losskit {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

at::Tensor on_cpu(const at::Tensor& r, const OptionalTensor& counted, bool centred) {
  const at::Tensor values =
      counted ? r.masked_select(*counted) : r.clone(at::MemoryFormat::Contiguous);
  const auto size = static_cast<std::size_t>(values.numel());
  const double scale = r.scalar_type() == at::kDouble
                           ? cpu::robust_scale(std::span(values.data_ptr<double>(), size), centred)
                           : cpu::robust_scale(std::span(values.data_ptr<float>(), size), centred);
  return at::scalar_tensor(scale, r.options());
}

/// As cpu::robust_scale, with no look at the data from the host.
at::Tensor with_tensor_ops(const at::Tensor& r, const OptionalTensor& counted, bool centred) {
  if (r.sym_numel() == 0) {
    return at::ones({}, r.options());
  }
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  // NaN sorts last. torch's nanmedian takes the lower middle value, and on a GPU is not
  // deterministic.
  const auto median = [](const at::Tensor& x) {
    const at::Tensor sorted = std::get<0>(x.sort());
    const at::Tensor count = x.isnan().logical_not().sum(0, /*keepdim=*/true).clamp_min(1);
    const auto at_half_of = [&](const at::Tensor& n) {
      return sorted.gather(0, n.div(2, "floor"));
    };
    return ((at_half_of(count - 1) + at_half_of(count)) / 2).squeeze(0);
  };
  const at::Tensor values = (counted ? at::where(*counted, r, kNan) : r).flatten();
  const at::Tensor deviations = (centred ? values - median(values) : values).abs();
  const at::Tensor usual = kPerMedianDeviation * median(deviations);
  const at::Tensor scale = at::where(usual > 0, usual, kPerMeanDeviation * deviations.nanmean());
  const at::Tensor has_nan = (counted ? r.isnan() & *counted : r.isnan()).any();
  return at::where(has_nan, kNan, at::where(scale > 0, scale, 1));
}

at::Tensor shape_only(const at::Tensor& r, const OptionalTensor& /*counted*/, bool /*centred*/) {
  return at::empty({}, r.options());
}

at::Tensor mad_scale_op(const at::Tensor& r, const OptionalTensor& weight, bool center) {
  return mad_scale(r, weight.value_or(at::Tensor()), center);
}

}  // namespace

at::Tensor mad_scale(const at::Tensor& r, const at::Tensor& weight, bool center) {
  LOSSKIT_CHECK_TYPE(r.defined() && r.is_floating_point(), "mad_scale: r must be floating point");
  OptionalTensor counted;
  if (weight.defined()) {
    ops::check_weight_shape(weight, r.sym_sizes(), "mad_scale");
    counted = weight.detach() != 0;
  }
  const at::Tensor wide = r.detach().to(c10::promoteTypes(r.scalar_type(), at::kFloat));
  if (!r.is_cpu() || ops::is_transformed(wide) || ops::is_transformed(weight) ||
      ops::is_subclass(wide) || ops::is_exporting()) {
    return with_tensor_ops(wide, counted, center);
  }
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("losskit::_mad_scale", "")
                             .typed<decltype(on_cpu)>();
  return op.call(wide, counted, center);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def("mad_scale(Tensor r, Tensor? weight=None, *, bool center=True) -> Tensor",
              mad_scale_op);
  library.impl("mad_scale", c10::DispatchKey::FuncTorchDynamicLayerFrontMode, mad_scale_op);
  library.def("_mad_scale(Tensor r, Tensor? counted, bool center) -> Tensor",
              {at::Tag::pt2_compliant_tag});
  library.impl("_mad_scale", c10::DispatchKey::CPU, on_cpu);
  library.impl("_mad_scale", c10::DispatchKey::Meta, shape_only);
}

}  // namespace losskit
