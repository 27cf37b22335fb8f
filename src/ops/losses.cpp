#include "losskit/losses.h"

#include <torch/library.h>

#include "ops/call.h"
#include "ops/loss_ops.h"
#include "ops/registration.h"

namespace losskit {

using at::Tensor;
using detail::call_loss;

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return call_loss("mse", input, target, {}, options);
}

Tensor categorical_cross_entropy_loss(const Tensor& input, const Tensor& target,
                                      const LossOptions& options) {
  return call_loss("categorical_cross_entropy", input, target, {}, options);
}

Tensor binary_cross_entropy_loss(const Tensor& input, const Tensor& target,
                                 const LossOptions& options) {
  return call_loss("binary_cross_entropy", input, target, {}, options);
}

Tensor zedm_loss(const Tensor& input, const Tensor& target, const Real& h,
                 const LossOptions& options) {
  return call_loss("zedm", input, target, {h}, options);
}

Tensor smf_loss(const Tensor& input, const Tensor& target, std::int64_t gamma,
                const LossOptions& options) {
  return call_loss("smf", input, target, {Real(static_cast<double>(gamma))}, options);
}

Tensor moller_loss(const Tensor& input, const Tensor& target, const Real& alpha, const Real& beta,
                   const LossOptions& options) {
  return call_loss("moller", input, target, {alpha, beta}, options);
}

Tensor exp_loss(const Tensor& input, const Tensor& target, const Real& tau,
                const LossOptions& options) {
  return call_loss("exp", input, target, {tau}, options);
}

Tensor log_exp_loss(const Tensor& input, const Tensor& target, const Real& tau,
                    const LossOptions& options) {
  return call_loss("log_exp", input, target, {tau}, options);
}

Tensor l2_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return call_loss("l2", input, target, {}, options);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return call_loss("l1", input, target, {}, options);
}

Tensor fair_loss(const Tensor& input, const Tensor& target, const Real& c,
                 const LossOptions& options) {
  return call_loss("fair", input, target, {c}, options);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const Real& delta,
                  const LossOptions& options) {
  return call_loss("huber", input, target, {delta}, options);
}

Tensor cauchy_loss(const Tensor& input, const Tensor& target, const Real& c,
                   const LossOptions& options) {
  return call_loss("cauchy", input, target, {c}, options);
}

Tensor geman_mcclure_loss(const Tensor& input, const Tensor& target, const Real& c,
                          const LossOptions& options) {
  return call_loss("geman_mcclure", input, target, {c}, options);
}

Tensor lmls_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return call_loss("lmls", input, target, {}, options);
}

Tensor welsch_loss(const Tensor& input, const Tensor& target, const Real& c,
                   const LossOptions& options) {
  return call_loss("welsch", input, target, {c}, options);
}

Tensor tukey_loss(const Tensor& input, const Tensor& target, const Real& c,
                  const LossOptions& options) {
  return call_loss("tukey", input, target, {c}, options);
}

Tensor charbonnier_loss(const Tensor& input, const Tensor& target, const Real& c,
                        const LossOptions& options) {
  return call_loss("charbonnier", input, target, {c}, options);
}

Tensor log_cosh_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return call_loss("log_cosh", input, target, {}, options);
}

Tensor barron_loss(const Tensor& input, const Tensor& target, const Real& alpha, const Real& scale,
                   const LossOptions& options) {
  return call_loss("barron", input, target, {alpha, scale}, options);
}

Tensor gce_loss(const Tensor& input, const Tensor& target, const Real& q,
                const LossOptions& options) {
  return call_loss("gce", input, target, {q}, options);
}

Tensor sce_loss(const Tensor& input, const Tensor& target, const Real& alpha, const Real& beta,
                const LossOptions& options) {
  return call_loss("sce", input, target, {alpha, beta}, options);
}

Tensor loss(const Tensor& input, const Tensor& target, std::string_view spec,
            const LossOptions& options) {
  return ops::call_spec(formula::parse_spec(spec), input, target, options);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  const auto by_spec = [](const Tensor& input, const Tensor& target, std::string_view spec,
                          const std::optional<Tensor>& weight, std::string_view reduction) {
    return loss(input, target, spec,
                {.weight = weight.value_or(Tensor()),
                 .reduction = parse_name<Reduction>(reduction, "reduction")});
  };
  library.def(
      "loss(Tensor input, Tensor target, str spec, *, Tensor? weight=None, str reduction=\"mean\") "
      "-> Tensor",
      by_spec);
  library.impl("loss", c10::DispatchKey::FuncTorchDynamicLayerFrontMode, by_spec);
}

}  // namespace losskit
