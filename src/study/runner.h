#pragma once

#include <functional>
#include <span>

#include "study/draw.h"
#include "study/plan.h"
#include "study/schedule.h"
#include "train/fused/packed_rows.h"

namespace losskit::studies {

/// Trains a plan's networks one at a time, on the CPU with the fused engine.
class Runner {
 public:
  explicit Runner(const Plan& plan) : plan_(plan), split_(plan) {}

  /// Fills in a record per epoch, unless `keep_going` says to stop first.
  Outcome train(NetworkId id, std::span<EpochRecord> records,
                const std::function<bool()>& keep_going);

 private:
  const Plan& plan_;
  Split split_;
  train::PackedRows training_;
  train::PackedRows validation_;
  train::PackedRows test_;
};

}  // namespace losskit::studies
