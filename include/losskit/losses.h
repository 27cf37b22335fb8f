// The losses as functions. Each calls the op `losskit::NAME_loss`; docs/losses.md is the reference.
//
//   exp_loss(y, t, 2.0);
//   cauchy_loss(y, t, 1.0, {.weight = mask, .reduction = Reduction::sum});
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>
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
  // NOLINTBEGIN(google-explicit-constructor)
  Real(double number) : variant(number) {}
  Real(at::Tensor tensor) : variant(std::move(tensor)) {}
  // NOLINTEND(google-explicit-constructor)
};

struct LossOptions {
  /// Numbers or a bool mask: 0-d, or with the terms' rank and broadcasting to them. A zero weight
  /// removes its term, even a NaN.
  at::Tensor weight{};
  Reduction reduction = Reduction::mean;
  /// Sample losses only: the axis of the outputs. It may be left out for a 2-D input.
  std::optional<std::int64_t> dim{};
  /// exp, zedm and moller only: subtract the value at a perfect fit.
  bool shifted = false;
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
}  // namespace losskit
