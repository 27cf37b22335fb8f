#pragma once

#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "study/plan.h"
#include "study/schedule.h"

namespace losskit::studies {

/// What every network left.
// NOLINTBEGIN(*-avoid-c-arrays): a vector would zero gigabytes before the first network starts
class Records {
 public:
  explicit Records(const Plan& plan)
      : outcomes(plan.networks(), Outcome::unfinished),
        epochs_(plan.epochs),
        records_(std::make_unique_for_overwrite<EpochRecord[]>(plan.networks() * plan.epochs)) {}

  [[nodiscard]] std::span<EpochRecord> of(std::int64_t network) const {
    return {records_.get() + network * epochs_, static_cast<std::size_t>(epochs_)};
  }

  /// Takes in the other processes' networks. Each number is added to zeros, and so stays exact.
  void merge(const Sharing& sharing) {
    const std::int64_t networks = std::ssize(outcomes);
    for (std::int64_t network = 0; network < networks; ++network) {
      if (outcomes[network] == Outcome::unfinished) {
        std::ranges::fill(of(network), EpochRecord{});
      }
    }
    static_assert(static_cast<int>(Outcome::unfinished) == 0);
    sharing.sum_over_ranks(at::from_blob(outcomes.data(), networks, at::kByte));
    constexpr std::int64_t kFields = sizeof(EpochRecord) / sizeof(double);
    sharing.sum_over_ranks(
        at::from_blob(records_.get(), networks * epochs_ * kFields, at::kDouble));
  }

  std::vector<Outcome> outcomes;

 private:
  std::int64_t epochs_;
  std::unique_ptr<EpochRecord[]> records_;
};
// NOLINTEND(*-avoid-c-arrays)

}  // namespace losskit::studies
