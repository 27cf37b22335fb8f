#pragma once

#include <cstdint>

namespace losskit {

enum class Optimizer : std::uint8_t {
  /// Adam if a batch size or a learning rate is given, and otherwise `lbfgs` with tuning and
  /// `adaptive` without.
  automatic,
  /// The full-batch descent of Silva et al.: the rate grows while the loss falls, and a step that
  /// raises the loss is taken back.
  adaptive,
  /// Full-batch L-BFGS.
  lbfgs,
  /// Full-batch, with an M-estimator's weights ω. For small float32 Mlps on the CPU.
  levenberg_marquardt,
  /// Mini-batches with torch::optim::Adam.
  adam,
};

}  // namespace losskit
