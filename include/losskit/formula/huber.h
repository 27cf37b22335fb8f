#pragma once

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

/// Quadratic near zero and linear beyond δ.
///   term:   r²/2 up to δ, then δ(|r| - δ/2)
///   -∂/∂y:  clamp(r, -δ, δ)
///   source: Zahra, Essai and Abd Ellah, table 1
///   delta:  The residual at which the loss leaves the parabola. Positive.
///
/// The paper calls δ k.
struct Huber {
  static constexpr std::string_view name = "huber";
  static constexpr Family family = Family::residual;
  static constexpr bool compiles_well = true;
  static constexpr TorchLoss torch_loss{TorchLoss::Op::huber};
  static constexpr std::array parameters{Parameter{"delta", Domain::scale, 1}};

  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const T& delta) {
    const T clamped = within(r, delta);
    return {clamped * (r - 0.5 * clamped), clamped, delta / at_least(abs(r), delta)};
  }
};

}  // namespace losskit::formula
