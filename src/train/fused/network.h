// The fused engine: an MLP's loss and gradient with no dispatcher call, and with no allocation
// after the first evaluation.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "train/fused/packed_rows.h"
#include "train/fused/tile_pass.h"
#include "train/mean_loss.h"
#include "train/objective.h"

namespace losskit::train {

/// Large data is shared among LibTorch's threads, unless this already runs on one of them. The
/// results are the same either way.
class FusedNetwork final : public LeastSquaresObjective {
 public:
  /// The objective is the loss on `training`, which may be packed again between calls.
  FusedNetwork(const Architecture& architecture, const TrainingLoss& loss,
               const PackedRows& training);
  FusedNetwork(const FusedNetwork&) = delete;
  FusedNetwork& operator=(const FusedNetwork&) = delete;

  double evaluate(std::span<const double> parameters, std::span<double> gradient) override;
  void curvature(std::span<const double> parameters, std::span<double> matrix) override;

  void load(std::span<const double> parameters);
  /// As Score::error, at the parameters last evaluated or loaded.
  double error(const PackedRows& rows, const Scaling& target_scaling);
  /// As Score::loss, likewise.
  double loss(const PackedRows& rows);
  /// Writes the logits [rows, outputs], likewise.
  void predict(const PackedRows& rows, float* logits);
  /// Of a regressor, in no particular order, likewise.
  std::vector<float> residuals(const PackedRows& rows);

  void set_loss(const formula::Spec& descended) { loss_.descended = descended; }
  void set_weight_decay(double decay) { weight_decay_ = decay; }

  /// Throws c10::ValueError unless Levenberg-Marquardt can train this network with this loss.
  static void check_least_squares(const Architecture& architecture, const TrainingLoss& loss);

 private:
  /// Runs of tiles whose results are added in order.
  [[nodiscard]] std::int64_t count_chunks(const PackedRows& rows) const;
  [[nodiscard]] double count_terms(const PackedRows& rows) const;
  template <class Visit>
  Totals sum_over_tiles(const PackedRows& rows, bool with_gradient, Visit visit);
  MeanLoss mean_loss(const PackedRows& rows, bool with_gradient, double& offset);
  TilePass& pass_of(std::int64_t first_chunk);
  TilePass& only_pass();

  Layout layout_;
  TrainingLoss loss_;
  double weight_decay_ = 0;
  const PackedRows& training_;
  std::vector<float> parameters_;
  std::vector<std::unique_ptr<TilePass>> passes_;  // per thread, at its first chunk
  std::vector<Totals> totals_;                     // per chunk
  cpu::AlignedBuffer<float> sums_;                 // per chunk
  // As mean_loss takes them:
  double training_offset_ = 0;
  double other_offset_ = 0;
};

}  // namespace losskit::train
