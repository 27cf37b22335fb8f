#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "optim/full_batch.h"
#include "optim/mini_batch.h"
#include "train/schedule.h"

namespace losskit::train {

struct Method {
  Optimizer optimizer;  // Optimizer::adam stands for any that takes mini-batches
  optim::MiniBatches::Options batches{};
};

/// The Trainee (see descent.h) of an engine and an optimiser on the host.
class Trainee {
 public:
  /// `probe` is the set of the task that stands for the training rows in `loss_at` and `deviation`.
  /// `initial` are the parameters that the descent started from, and must outlive this.
  Trainee(engine::Engine& engine, const Method& method, std::size_t probe,
          std::span<const double> initial);

  void begin(const Stage& stage);
  bool step();
  double loss_at(const formula::Values& values);
  double deviation();

  /// The objective after the last epoch; with all rows at once, also after `begin`.
  [[nodiscard]] double value() const { return full_batch_ ? full_batch_->current().value : value_; }
  [[nodiscard]] bool can_descend() const { return !full_batch_ || full_batch_->can_descend(); }
  [[nodiscard]] const Stage& stage() const { return stage_; }

 private:
  [[nodiscard]] bool has_collapsed(std::span<const double> parameters) const;

  engine::Engine& engine_;
  Optimizer optimizer_;
  std::size_t probe_;
  std::span<const double> initial_;
  Stage stage_{};
  std::unique_ptr<optim::FullBatchOptimizer> full_batch_;
  std::optional<optim::MiniBatches> mini_batches_;
  double value_ = 0;
};

/// A regressor's residuals on one set, [rows, outputs], in standardised units.
std::vector<float> residuals_on(engine::Engine& engine, std::size_t set);

}  // namespace losskit::train
