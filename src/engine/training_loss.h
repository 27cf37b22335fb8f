// A loss on an output layer, and the form of it that training descends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formula/spec.h"
#include "losskit/network.h"

namespace losskit::engine {

struct OutputLayer {
  Output output;
  std::int64_t outputs;

  bool operator==(const OutputLayer&) const = default;
};

/// The output that the user or the spec has named, or else the one in the loss's paper.
OutputLayer choose_outputs(std::string_view loss, std::int64_t classes,
                           std::optional<Output> named);

/// The exponential losses overflow, or lose their gradient, at the papers' own parameters; log_exp
/// has the same minimiser and does neither. A loss of probabilities is taken from the logits.
struct TrainingLoss {
  /// Throws c10::ValueError if the loss does not suit the layer.
  TrainingLoss(std::string_view text, OutputLayer last);

  /// The spec from which choose_outputs gives this loss and this output again.
  [[nodiscard]] std::string name() const;

  /// The mean shifted value of the loss that was asked for, given that of the one descended.
  [[nodiscard]] double reported(double descended_value) const;

  /// Whether log_exp is descended. Its only parameter is τ.
  [[nodiscard]] bool is_pooled() const {
    return descended.loss->family == formula::Family::log_mean;
  }

  [[nodiscard]] bool regresses() const { return layer.output == Output::linear; }

  /// The terms that one row adds to the mean.
  [[nodiscard]] std::int64_t terms_per_row() const { return term_per_output ? layer.outputs : 1; }

  OutputLayer layer;
  formula::Spec asked;
  formula::Spec descended;
  bool term_per_output;  // rather than per sample
};

/// Of logits [N, outputs] against coded targets of the same type, by `spec`, which has the same
/// kind of terms as the loss that is descended. `weights` [N] may be undefined.
at::Tensor mean_loss_of(const TrainingLoss& loss, const formula::Spec& spec,
                        const at::Tensor& logits, const at::Tensor& targets,
                        const at::Tensor& weights);

}  // namespace losskit::engine
