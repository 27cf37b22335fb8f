#pragma once

#include <cstdint>

#include "engine/fused/packed_rows.h"
#include "formula/spec.h"
#include "kernels/cpu/tile.h"
#include "model/layers.h"

namespace losskit::engine {

/// Takes tiles through forward, loss and backward on this thread, each while it is in the cache.
class TilePass {
 public:
  TilePass(const Layers& layers, Output output);

  /// The gradient's sums have a padded row for each unit: its weights, and then its bias.
  static std::int64_t count_sums(const Layers::Layer& layer) {
    return layer.outputs * cpu::OuterProduct::row_length(layer.inputs);
  }

  /// Computes the logits of one tile, on which the other methods then work.
  void forward(const PackedRows::Tile& tile, bool keep_slopes);

  /// As LayerKernels::error. Call it before `loss`, which replaces the logits.
  [[nodiscard]] double error(const double* target_scale) const;
  /// Sums the terms, and leaves their gradient in the logits for `backward`.
  Totals loss(const formula::Spec& spec, bool term_per_output, double offset);
  /// Adds the gradient to the sums of all layers, which end here.
  void backward(float* end_of_sums);

  /// Instead of `loss` and `backward`: adds Jᵀ diag(ω) J to a matrix of size × size.
  void add_curvature(const formula::Spec& spec, std::int64_t size, double* matrix);

 private:
  [[nodiscard]] cpu::Head head() const;
  [[nodiscard]] float* values_of(std::size_t layer) const;
  /// A hidden layer's deltas hold its slopes until backward reaches it.
  [[nodiscard]] float* deltas_of(std::size_t layer) const;
  [[nodiscard]] const float* inputs_of(std::size_t layer) const;
  void propagate_deltas(std::size_t layer) const;
  void fill_jacobian(const formula::Spec& spec, std::int64_t output, float* end_of_planes);

  const Layers& layers_;
  Output output_;
  const cpu::LayerKernels& kernels_ = cpu::kernels().layers;
  Scratch scratch_;
  PackedRows::Tile tile_{};
  cpu::AlignedBuffer<float> curvature_scratch_;
};

}  // namespace losskit::engine
