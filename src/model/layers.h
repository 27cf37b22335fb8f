// An MLP's forward pass in the CPU's kernels, a tile of rows at a time. Prediction and the fused
// engine share it.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/layer.h"
#include "losskit/network.h"

namespace losskit {

/// Floats for the planes of a tile, uninitialised. A thread has one such room, which stays in its
/// cache from one network to the next. So it may have only one Scratch at a time.
class Scratch {
 public:
  explicit Scratch(std::int64_t floats);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  float* const data;

 private:
  bool is_kept_;
};

/// Points to float32 parameters that live elsewhere.
struct Layers {
  struct Layer {
    std::int64_t inputs;
    std::int64_t outputs;
    const float* weights;  // [outputs][inputs]
    const float* biases;
    std::int64_t first_unit;  // among the units of all layers
  };

  void add(std::int64_t inputs, std::int64_t outputs, const float* weights, const float* biases) {
    all.push_back({inputs, outputs, weights, biases, units});
    units += outputs;
  }

  /// From the planes of the features, fills in a plane of `values` for each unit. `slopes`, unless
  /// null, gets those of the hidden units.
  void forward(const float* features, cpu::TileShape shape, float* values, float* slopes) const;

  /// Writes the logits [count, outputs] of the first `count` rows that `features` selects. A row's
  /// result does not depend on the others.
  cpu::NonFinite predict(const cpu::ScaledRows& features, std::int64_t count, float* logits) const;

  Activation activation;
  std::vector<Layer> all{};
  std::int64_t units = 0;
};

}  // namespace losskit
