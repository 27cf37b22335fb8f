#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/tile.h"
#include "model/architecture.h"
#include "train/fused/packed_rows.h"
#include "train/training_loss.h"

namespace losskit::train {

/// Where each layer lies in the vectors that a pass reads and writes.
struct Layout {
  struct Layer {
    std::int64_t inputs;
    std::int64_t outputs;
    std::int64_t parameters;  // offset in the parameter vector
    std::int64_t sums;        // offset among the gradient sums, whose rows are padded
    std::int64_t unit;        // of its first output, among all units
  };

  explicit Layout(const Architecture& architecture);

  std::vector<Layer> layers;
  Activation activation;
  Output output;
  std::int64_t parameters = 0;
  std::int64_t sums = 0;
  std::int64_t units = 0;
};

/// One thread's workspace. It takes a tile through forward, loss and backward while the tile is in
/// the cache.
class TilePass {
 public:
  TilePass(const Layout& layout, const TrainingLoss& loss);

  /// Computes the logits of one tile. The other methods work on that tile and these parameters.
  void forward(const float* parameters, const PackedRows& rows, std::int64_t tile,
               bool keep_slopes);

  [[nodiscard]] cpu::Head head() const;
  /// As LayerKernels::error. Call it before `loss`, which replaces the logits.
  [[nodiscard]] double error(const double* target_scale) const;
  /// Sums the terms, and leaves their gradient in the logits for `backward`.
  Totals loss(double offset);
  /// Adds the gradient to `sums`, which has Layout::sums entries.
  void backward(float* sums);

  /// Instead of `loss` and `backward`: adds Jᵀ diag(ω) J to a square matrix.
  void add_curvature(double* matrix);

 private:
  [[nodiscard]] float* values_of(std::size_t layer) const;
  [[nodiscard]] float* deltas_of(std::size_t layer) const;
  [[nodiscard]] const float* inputs_of(std::size_t layer) const;
  void propagate_deltas(std::size_t layer) const;
  void fill_jacobian(std::int64_t output, float* jacobian);

  const Layout& layout_;
  const TrainingLoss& loss_;
  const cpu::Kernels& kernels_;
  const float* parameters_ = nullptr;
  PackedRows::Tile tile_{};
  cpu::AlignedBuffer<float> values_;
  cpu::AlignedBuffer<float> deltas_;  // a hidden layer's hold its slopes until backward reaches it
  cpu::AlignedBuffer<float> ones_;
  cpu::AlignedBuffer<float> curvature_scratch_;
};

}  // namespace losskit::train
