// What a network draws from the seed: its rows, their scaling and its initial weights. Each depends
// on the network's number alone, and so is the same on every engine.
#pragma once

#include <optional>
#include <vector>

#include "study/plan.h"
#include "train/fused/packed_rows.h"

namespace losskit::studies {

std::vector<double> draw_parameters(const Plan& plan, NetworkId id);

/// Keeps the last network's split, which its neighbours share.
class Split {
 public:
  explicit Split(const Plan& plan) : plan_(plan) {}

  /// Returns whether anything has changed.
  bool draw(NetworkId id);

  [[nodiscard]] const train::Table& table() const { return *table_; }
  [[nodiscard]] const train::Rows& training() const { return parts_[drawn_->fold]; }
  [[nodiscard]] const train::Rows& test() const { return parts_[1 - drawn_->fold]; }
  /// Empty for swap.
  [[nodiscard]] const train::Rows& validation() const { return parts_[2]; }

 private:
  const Plan& plan_;
  std::optional<NetworkId> drawn_;
  std::vector<train::Rows> parts_;
  std::optional<train::Table> table_;
};

}  // namespace losskit::studies
