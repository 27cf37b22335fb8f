#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "formula/spec.h"
#include "kernels/cpu/median.h"
#include "train/scale_schedule.h"

namespace losskit::train {

/// The robust deviation of residuals in standardised units, about 0. Changes them.
inline double residual_deviation(std::span<float> residuals) {
  return usable_deviation(cpu::robust_scale(residuals, /*centred=*/false));
}

/// The spec with its scale, if it has one, multiplied by `factor`.
inline formula::Spec rescaled(formula::Spec spec, double factor) {
  if (const auto place = spec.loss->scale_parameter()) {
    spec.values[*place] = rescaled(spec.values[*place], factor);
  }
  return spec;
}

/// Whether the influence of a loss with a scale falls again.
inline bool redescends(const formula::Spec& spec) {
  const formula::LossInfo& loss = spec.loss->origin();
  const double scale = spec.values[loss.scale_parameter().value_or(0)];
  const auto influence = [&](double r) {
    return loss.shifted_term(r * scale, spec.values).influence;
  };
  return loss.shifted_term != nullptr && influence(100) < 0.9 * influence(0.5);
}

/// Keeps an M-estimator's scale in step with the residuals while a regressor trains. A loss that
/// redescends has local minima far from the data, so it starts wide and narrows.
inline ScaleSchedule schedule_scale(const formula::Spec& spec, bool follows, bool narrows,
                                    std::int64_t epochs) {
  const auto place = spec.loss->scale_parameter();
  if (!follows || !place) {
    return {};
  }
  const std::int64_t period = std::clamp<std::int64_t>(epochs / 20, 1, 25);
  const std::int64_t end = std::min(epochs / 2, 10 * period) / period * period;
  return {true, *place, period, narrows && redescends(spec) ? end : 0};
}

}  // namespace losskit::train
