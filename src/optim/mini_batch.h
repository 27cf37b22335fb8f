#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "data/split.h"
#include "optim/objective.h"

namespace torch::optim {
class Optimizer;
}

namespace losskit::optim {

/// Epochs of shuffled mini-batches, with any torch::optim optimiser.
class MiniBatches {
 public:
  struct Options {
    std::int64_t size = 200;
    double learning_rate = 1e-3;  // of Adam
    /// If empty, Adam.
    std::function<std::unique_ptr<torch::optim::Optimizer>(std::vector<at::Tensor>)> make{};
    std::uint64_t seed = 0;
  };

  MiniBatches(BatchObjective& objective, std::int64_t rows, Options options);

  /// Makes the optimiser anew. Call it before the first epoch.
  void restart();
  /// Returns the epoch's loss. `tau` is that of log_exp, or 0 for any other loss. Throws
  /// c10::ValueError if training diverges.
  double train_epoch(double tau);

 private:
  double step(std::span<const std::int64_t> batch, double tau);
  void weigh_against_recent_rows(double value, std::int64_t count, double tau);

  BatchObjective& objective_;
  Options options_;
  std::vector<at::Tensor> parameters_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  data::Rows order_;
  Random random_;
  std::optional<double> recent_loss_;
};

}  // namespace losskit::optim
