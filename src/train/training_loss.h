#pragma once

#include <cstdint>
#include <string_view>

#include "formula/spec.h"
#include "losskit/network.h"

namespace losskit::train {

/// The form of a loss that training descends. The exponential losses overflow, or lose their
/// gradient, at the papers' own parameters; log_exp has the same minimiser and does neither. A loss
/// of probabilities is taken from the logits.
struct TrainingLoss {
  /// Throws c10::ValueError if the loss does not suit the output layer.
  TrainingLoss(std::string_view text, Output output, std::int64_t outputs);

  /// The mean shifted value of the loss that was asked for, given that of the one descended.
  [[nodiscard]] double reported(double descended_value) const;

  /// That of log_exp, or 0 for any other loss.
  [[nodiscard]] double tau() const {
    return descended.loss->family == formula::Family::log_mean ? descended.values[0] : 0;
  }

  /// What is descended, at another τ of log_exp.
  [[nodiscard]] formula::Spec at_tau(double other) const { return {descended.loss, {other}}; }

  formula::Spec asked;
  formula::Spec descended;
  bool term_per_output;  // rather than per sample
};

}  // namespace losskit::train
