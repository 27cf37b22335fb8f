// The losses as functions. Each calls the op `losskit::NAME_loss`; docs/losses.md is the reference.
//
//   exp_loss(y, t, 2.0);
//   cauchy_loss(y, t, 1.0, {.weight = mask, .reduction = Reduction::sum});
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <variant>

#include "losskit/api.h"

namespace losskit {

enum class Reduction : std::uint8_t {
  none,
  sum,
  mean,       ///< over the terms; with weights, the sum over the sum of the weights
  batchmean,  ///< the sum over the size of dimension 0
};

/// A real parameter: a number, or a 0-d tensor that may change between calls or require grad.
class Real : public std::variant<double, at::Tensor> {
 public:
  // NOLINTBEGIN(*-explicit-constructor)
  Real(double number) : variant(number) {}
  Real(at::Tensor tensor) : variant(std::move(tensor)) {}
  // NOLINTEND(*-explicit-constructor)
};

struct LossOptions {
  /// Numbers or a bool mask: 0-d, or with the terms' rank and broadcasting to them. A zero weight
  /// removes its term, even a NaN.
  at::Tensor weight{};
  Reduction reduction = Reduction::mean;
  /// The axis of a sample's outputs. A sample loss may leave it out for a 2-D input. Given to a
  /// function of one residual, it applies that to the norm of each sample's residuals.
  std::optional<std::int64_t> dim{};
  /// exp, zedm and moller only: subtract the value at a perfect fit.
  bool shifted = false;
  /// Multiplies `c`, `delta` or `scale` by the mad_scale of this batch's residuals, taken from 0.
  bool auto_scale = false;
};

// Below, r = target - input, and s is the sum of r² over one sample's outputs.

/// r²
LOSSKIT_API at::Tensor mse_loss(const at::Tensor& input, const at::Tensor& target,
                                const LossOptions& options = {});

/// -Σ t log y per sample. The input holds probabilities.
LOSSKIT_API at::Tensor categorical_cross_entropy_loss(const at::Tensor& input,
                                                      const at::Tensor& target,
                                                      const LossOptions& options = {});

/// -t log y - (1 - t) log(1 - y). The input holds probabilities.
LOSSKIT_API at::Tensor binary_cross_entropy_loss(const at::Tensor& input, const at::Tensor& target,
                                                 const LossOptions& options = {});

/// -h² exp(-s/2h²) per sample.
LOSSKIT_API at::Tensor zedm_loss(const at::Tensor& input, const at::Tensor& target,
                                 const Real& h = 2, const LossOptions& options = {});

/// ½ d^γ per sample, where d is the error in the margin between the true class and its best rival.
LOSSKIT_API at::Tensor smf_loss(const at::Tensor& input, const at::Tensor& target,
                                std::int64_t gamma = 2, const LossOptions& options = {});

/// ½ exp(α(r² - β²))
LOSSKIT_API at::Tensor moller_loss(const at::Tensor& input, const at::Tensor& target,
                                   const Real& alpha = 1, const Real& beta = 0,
                                   const LossOptions& options = {});

/// τ exp(s/τ) per sample. τ < 0 plays down badly fitted samples and so resists label noise; τ > 0
/// stresses them. s grows with the number of tanh or sigmoid outputs, so τ must too.
LOSSKIT_API at::Tensor exp_loss(const at::Tensor& input, const at::Tensor& target, const Real& tau,
                                const LossOptions& options = {});

/// τ log mean exp(s/τ): the minimiser and gradient direction of exp_loss, without its overflow. It
/// is one value for the batch, so it takes no reduction.
LOSSKIT_API at::Tensor log_exp_loss(const at::Tensor& input, const at::Tensor& target,
                                    const Real& tau, const LossOptions& options = {});

/// r²/2
LOSSKIT_API at::Tensor l2_loss(const at::Tensor& input, const at::Tensor& target,
                               const LossOptions& options = {});

/// |r|
LOSSKIT_API at::Tensor l1_loss(const at::Tensor& input, const at::Tensor& target,
                               const LossOptions& options = {});

/// c²(|r|/c - log(1 + |r|/c))
LOSSKIT_API at::Tensor fair_loss(const at::Tensor& input, const at::Tensor& target,
                                 const Real& c = 1.3998, const LossOptions& options = {});

/// r²/2 up to δ, then δ(|r| - δ/2)
LOSSKIT_API at::Tensor huber_loss(const at::Tensor& input, const at::Tensor& target,
                                  const Real& delta = 1, const LossOptions& options = {});

/// (c²/2) log(1 + (r/c)²)
LOSSKIT_API at::Tensor cauchy_loss(const at::Tensor& input, const at::Tensor& target,
                                   const Real& c = 2.3849, const LossOptions& options = {});

/// (r²/2)/(1 + (r/c)²)
LOSSKIT_API at::Tensor geman_mcclure_loss(const at::Tensor& input, const at::Tensor& target,
                                          const Real& c = 1, const LossOptions& options = {});

/// log(1 + r²/2)
LOSSKIT_API at::Tensor lmls_loss(const at::Tensor& input, const at::Tensor& target,
                                 const LossOptions& options = {});

/// (c²/2)(1 - exp(-(r/c)²))
LOSSKIT_API at::Tensor welsch_loss(const at::Tensor& input, const at::Tensor& target,
                                   const Real& c = 2.9846, const LossOptions& options = {});

/// (c²/6)(1 - (1 - (r/c)²)³) up to c, then c²/6
LOSSKIT_API at::Tensor tukey_loss(const at::Tensor& input, const at::Tensor& target,
                                  const Real& c = 4.6851, const LossOptions& options = {});

/// c²(√(1 + (r/c)²) - 1)
LOSSKIT_API at::Tensor charbonnier_loss(const at::Tensor& input, const at::Tensor& target,
                                        const Real& c = 1, const LossOptions& options = {});

/// log cosh r
LOSSKIT_API at::Tensor log_cosh_loss(const at::Tensor& input, const at::Tensor& target,
                                     const LossOptions& options = {});

/// (b/α)(((r/scale)²/b + 1)^(α/2) - 1), with b = |α - 2|, and its limits at α = 0, 2 and ±∞
LOSSKIT_API at::Tensor barron_loss(const at::Tensor& input, const at::Tensor& target,
                                   const Real& alpha = 1, const Real& scale = 1,
                                   const LossOptions& options = {});

/// Σ t (1 - y^q)/q per sample. The input holds probabilities.
LOSSKIT_API at::Tensor gce_loss(const at::Tensor& input, const at::Tensor& target,
                                const Real& q = 0.7, const LossOptions& options = {});

/// -Σ (α t log y + β y max(log t, -4)) per sample. The input holds probabilities.
LOSSKIT_API at::Tensor sce_loss(const at::Tensor& input, const at::Tensor& target,
                                const Real& alpha = 0.1, const Real& beta = 1,
                                const LossOptions& options = {});

/// barron_loss plus the logarithm of its normaliser: a negative log-likelihood, so that α and the
/// scale can be trained. `latent` [2] holds them unconstrained; zeros stand for α = 1 and scale
/// = 1.
LOSSKIT_API at::Tensor barron_likelihood(const at::Tensor& input, const at::Tensor& target,
                                         const at::Tensor& latent, const LossOptions& options = {});

/// The α, between 0 and 2, and the scale that `latent` stands for.
LOSSKIT_API std::tuple<at::Tensor, at::Tensor> barron_parameters(const at::Tensor& latent);

/// A robust standard deviation: 1.4826 times the median absolute deviation of the residuals whose
/// weight is not 0, from their median or else from 0. It is 0-d, has no gradient and is never 0.
LOSSKIT_API at::Tensor mad_scale(const at::Tensor& r, const at::Tensor& weight = {},
                                 bool center = true);

/// The loss that a spec such as "exp:tau=2" names.
LOSSKIT_API at::Tensor loss(const at::Tensor& input, const at::Tensor& target,
                            std::string_view spec, const LossOptions& options = {});

/// ψ = dρ/dr for each residual. A sample loss is taken with one output.
LOSSKIT_API at::Tensor influence(const at::Tensor& r, std::string_view spec);

/// ω = ψ/r, with its limit at 0: the weight of iteratively reweighted least squares.
LOSSKIT_API at::Tensor irls_weight(const at::Tensor& r, std::string_view spec);

namespace detail {

/// Calls the op of the named loss. `parameters` are its positional ones; missing ones get defaults.
LOSSKIT_API at::Tensor call_loss(std::string_view name, const at::Tensor& input,
                                 const at::Tensor& target, c10::ArrayRef<Real> parameters,
                                 const LossOptions& options);

}  // namespace detail
/// Whether this build has CUDA kernels. Without them, CUDA tensors get the losses as tensor ops.
LOSSKIT_API bool has_cuda_kernels();

}  // namespace losskit
