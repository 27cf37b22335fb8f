#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "formula/spec.h"
#include "kernels/cpu/median.h"

namespace losskit::train {

/// The robust deviation of residuals in standardised units, about 0. Changes them.
inline double residual_deviation(std::span<float> residuals) {
  // On data with no noise the scale would shrink until all that is hard to fit counts as an
  // outlier.
  constexpr double kSmallest = 0.02;
  const double deviation = cpu::robust_scale(residuals, /*centred=*/false);
  return std::isfinite(deviation) ? std::max(deviation, kSmallest) : 1;
}

/// The spec with its scale, if it has one, multiplied by `factor`.
inline formula::Spec rescaled(formula::Spec spec, double factor) {
  if (const auto place = spec.loss != nullptr ? spec.loss->scale_parameter() : std::nullopt) {
    spec.values[*place] = std::clamp(spec.values[*place] * factor, 1e-18, 1e18);
  }
  return spec;
}

/// Keeps an M-estimator's scale in step with the residuals while a regressor trains. A loss whose
/// influence falls again has local minima far from the data, so it starts wide and narrows.
class ResidualScale {
 public:
  ResidualScale(const formula::Spec& spec, bool follows, bool narrows, std::int64_t epochs)
      : spec_(spec),
        follows_(follows && spec.loss != nullptr && spec.loss->scale_parameter()),
        period_(std::clamp<std::int64_t>(epochs / 20, 1, 25)),
        narrowing_epochs_(follows_ && narrows && redescends()
                              ? std::min(epochs / 2, 10 * period_) / period_ * period_
                              : 0) {}

  [[nodiscard]] bool is_active() const { return follows_; }
  [[nodiscard]] bool is_due(std::int64_t epochs_done) const {
    return follows_ && epochs_done % period_ == 0;
  }
  /// From this epoch on, the loss is no wider than was asked for.
  [[nodiscard]] std::int64_t end() const { return narrowing_epochs_; }

  [[nodiscard]] formula::Spec spec_after(std::int64_t epochs_done,
                                         std::span<float> residuals) const {
    constexpr double kWidest = 3;
    const double left =
        epochs_done < end() ? 1 - static_cast<double>(epochs_done) / static_cast<double>(end()) : 0;
    return rescaled(spec_, residual_deviation(residuals) * std::pow(kWidest, left));
  }

 private:
  [[nodiscard]] bool redescends() const {
    const formula::LossInfo& loss = spec_.loss->origin();
    const double scale = spec_.values[loss.scale_parameter().value_or(0)];
    const auto influence = [&](double r) {
      return loss.shifted_term(r * scale, spec_.values).influence;
    };
    return loss.shifted_term != nullptr && influence(100) < 0.9 * influence(0.5);
  }

  formula::Spec spec_;
  bool follows_;
  std::int64_t period_;
  std::int64_t narrowing_epochs_;
};

}  // namespace losskit::train
