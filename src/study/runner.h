#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "study/plan.h"
#include "train/fused/packed_rows.h"

namespace losskit::studies {

struct EpochRecord {
  double training_loss;
  double validation_error;
  double test_error;
};

enum class Outcome : std::uint8_t { unfinished, trained, failed };

/// Trains a plan's networks, one at a time. Each depends on its number alone: its split and its
/// initial weights are drawn from the seed when they are needed.
class Runner {
 public:
  explicit Runner(const Plan& plan) : plan_(plan) {}

  /// Fills in a record per epoch, unless `keep_going` says to stop first.
  Outcome train(NetworkId id, std::span<EpochRecord> records,
                const std::function<bool()>& keep_going);

 private:
  void prepare_rows(NetworkId id);

  const Plan& plan_;
  std::optional<NetworkId> prepared_;
  std::vector<train::Rows> parts_;
  std::optional<train::Table> table_;
  train::PackedRows training_;
  train::PackedRows validation_;
  train::PackedRows test_;
};

}  // namespace losskit::studies
