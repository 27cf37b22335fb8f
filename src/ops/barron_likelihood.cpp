// Barron's loss as a negative log-likelihood, whose parameters can be trained with the model's.
#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>
#include <torch/library.h>

#include "formula/message.h"
#include "losskit/losses.h"
#include "ops/call.h"
#include "ops/output_layer.h"
#include "ops/registration.h"

namespace losskit {
namespace {

/// log ∫ exp(-ρ(x, α, 1)) dx, by the trapezoid rule in log x. It is within 1e-9 for α from 0 to 2.
at::Tensor log_partition(const at::Tensor& alpha) {
  constexpr double kStep = 0.2;
  const at::ScalarType type = alpha.is_mps() ? at::kFloat : at::kDouble;
  const at::Tensor x = (ops::count_from(-125, 251, alpha, type) * kStep).exp();
  const at::Tensor terms =
      barron_loss(at::zeros_like(x), x, alpha, 1, {.reduction = Reduction::none});
  return (2 * kStep * (x * (-terms).exp()).sum()).log();
}

at::Tensor likelihood_op(const at::Tensor& input, const at::Tensor& target,
                         const at::Tensor& latent, const std::optional<at::Tensor>& weight,
                         std::string_view reduction) {
  return barron_likelihood(input, target, latent,
                           {.weight = weight.value_or(at::Tensor()),
                            .reduction = parse_name<Reduction>(reduction, "reduction")});
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> barron_parameters(const at::Tensor& latent) {
  LOSSKIT_CHECK_VALUE(latent.dim() == 1 && latent.sym_size(0) == 2,
                      "latent must have shape [2], but has {}", latent.sym_sizes());
  // α keeps clear of 2, where its derivative is infinite, and the scale keeps within its domain.
  const at::Tensor wide = latent.to(c10::promoteTypes(latent.scalar_type(), at::kFloat));
  return {0.001 + 1.998 * wide[0].sigmoid(), wide[1].clamp(-40, 40).exp()};
}

at::Tensor barron_likelihood(const at::Tensor& input, const at::Tensor& target,
                             const at::Tensor& latent, const LossOptions& options) {
  LOSSKIT_CHECK_VALUE(!options.dim && !options.auto_scale,
                      "barron_likelihood takes neither dim nor auto_scale");
  const auto [alpha, scale] = barron_parameters(latent);
  const at::Tensor loss = barron_loss(input, target, alpha, scale, options);
  const at::Tensor constant = (scale.log() + log_partition(alpha)).to(loss.options());
  if (options.reduction == Reduction::mean && !options.weight.defined() && input.sym_numel() != 0) {
    return loss + constant;
  }
  // How often the reduction counts a constant: the loss of a residual of 1 everywhere.
  const at::Tensor zero = loss.new_zeros({});
  const auto spread = [&](const at::Tensor& x) { return x.expand_symint(input.sym_sizes()); };
  return loss + constant * losskit::l1_loss(spread(zero), spread(zero + 1), options);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def("barron_parameters(Tensor latent) -> (Tensor alpha, Tensor scale)",
              barron_parameters);
  library.def(
      "barron_likelihood(Tensor input, Tensor target, Tensor latent, *, Tensor? weight=None, "
      "str reduction=\"mean\") -> Tensor",
      likelihood_op);
  library.impl("barron_parameters", c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
               barron_parameters);
  library.impl("barron_likelihood", c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
               likelihood_op);
}

}  // namespace losskit
