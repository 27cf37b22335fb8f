// influence and irls_weight, and what else it takes to draw a loss.
#include <ATen/TensorSubclassLikeUtils.h>
#include <c10/core/GradMode.h>
#include <torch/library.h>

#include "formula/message.h"
#include "losskit/losses.h"
#include "ops/fused.h"
#include "ops/registration.h"
#include "ops/tensor/tensor_form.h"
#include "ops/tracing.h"

namespace losskit {
namespace {

at::Tensor curve(const char* name, ops::Curve which, const at::Tensor& r, std::string_view text) {
  const formula::Spec spec = formula::parse_spec(text);
  LOSSKIT_CHECK_VALUE(formula::is_function_of_residual(spec.loss->family),
                      "{}: the loss '{}' is not a function of the residual alone", name, text);
  const at::ScalarType type = r.scalar_type();
  LOSSKIT_CHECK_TYPE(
      type == at::kFloat || type == at::kDouble || type == at::kHalf || type == at::kBFloat16,
      "{}: r must be float16, bfloat16, float32 or float64, but is {}", name, type);
  LOSSKIT_CHECK_TYPE(r.layout() == at::kStrided, "{}: r must be a dense tensor", name);
  const bool fused = r.is_cpu() && !r._is_zerotensor() && !at::isTensorSubclassLike(r) &&
                     !ops::is_transformed(r) && !(r.requires_grad() && at::GradMode::is_enabled());
  return fused ? ops::curve_fused(r.resolve_neg(), spec, which)
               : ops::curve_tensor_form(r, spec, which);
}

/// What a plot needs to know of a loss, given its name.
std::tuple<bool, bool, std::int64_t> traits(std::string_view name) {
  const formula::LossInfo& loss = formula::find_loss(name);
  return {loss.takes_logits || !loss.requirement.empty(), formula::has_term_per_sample(loss.family),
          loss.fewest_outputs};
}

}  // namespace

at::Tensor influence(const at::Tensor& r, std::string_view spec) {
  return curve("influence", ops::Curve::influence, r, spec);
}

at::Tensor irls_weight(const at::Tensor& r, std::string_view spec) {
  return curve("irls_weight", ops::Curve::weight, r, spec);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def("influence(Tensor r, str spec) -> Tensor", influence);
  library.def("irls_weight(Tensor r, str spec) -> Tensor", irls_weight);
  library.def("_traits(str name) -> (bool of_probabilities, bool per_sample, int fewest_outputs)",
              traits);
}

TORCH_LIBRARY_IMPL(losskit, FuncTorchDynamicLayerFrontMode, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.impl("influence", influence);
  library.impl("irls_weight", irls_weight);
}

}  // namespace losskit
