// An MLP without tensors. Its parameter vector holds, layer by layer, the weights [outputs][inputs]
// and then the biases, which is also the order of Mlp::parameters().
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "losskit/network.h"
#include "model/random.h"

namespace losskit {

struct Architecture {
  /// Throws c10::ValueError for a width below 1 or a network past the limits.
  Architecture(std::int64_t features, std::span<const std::int64_t> hidden, std::int64_t outputs,
               Activation hidden_activation, Output output_activation);

  [[nodiscard]] std::size_t layers() const { return widths.size() - 1; }
  [[nodiscard]] std::int64_t parameter_count() const;

  std::vector<std::int64_t> widths;  // features, hidden layers, outputs
  Activation activation;
  Output output;
};

/// Layers draw in order, so networks that differ only in their outputs share the hidden weights.
std::vector<double> initial_parameters(const Architecture& architecture, Initialization scheme,
                                       Random& random);

}  // namespace losskit
