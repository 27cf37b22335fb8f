// Rows, and how a network sees them. The networks of one fold or split share a Task.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "data/dataset.h"
#include "engine/fused/packed_rows.h"
#include "engine/training_loss.h"
#include "model/scaling.h"

namespace losskit::engine {

/// What turns a Dataset's numbers into a network's inputs and targets.
struct Coding {
  OutputLayer layer;
  Scaling features;  // of an Mlp; other modules take their features as they are
  Scaling targets;   // the identity for a classifier

  bool operator==(const Coding&) const = default;
};

/// Whether a regressor's targets are scaled by median and MAD. Least squares aims at the mean.
inline bool scales_robustly(const TrainingLoss& loss, bool auto_scale) {
  return loss.regresses() && auto_scale && !loss.asked.loss->is_least_squares;
}

/// The number of a Task's training rows among its sets.
inline constexpr std::size_t kTraining = 0;

class Task {
 public:
  /// The training rows, and then any sets to evaluate on.
  Task(Coding how, std::vector<data::Dataset> all)
      : coding(std::move(how)), sets(std::move(all)), packed_(sets.size()) {}

  /// For the fused engine. The first thread to ask packs the set.
  [[nodiscard]] const PackedRows& packed(std::size_t set) const;

  /// The rows' targets as the loss takes them, [rows, outputs], on the CPU.
  [[nodiscard]] at::Tensor coded_targets(const data::Dataset& rows, at::ScalarType type) const;

  /// Replaces a regressor's logits on the rows by its residuals, in standardised units.
  void subtract_from_targets(const data::Dataset& rows, std::span<float> logits) const;

  const Coding coding;
  const std::vector<data::Dataset> sets;

 private:
  struct Packed {
    std::once_flag once;
    PackedRows rows;
  };

  mutable std::vector<Packed> packed_;
};

}  // namespace losskit::engine
