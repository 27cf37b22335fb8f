// What the networks of a study leave, and the statistics that are made of it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "select/curves.h"
#include "select/plan.h"

namespace losskit::select {

class Records {
 public:
  explicit Records(const Plan& plan);

  [[nodiscard]] std::span<EpochRecord> of(std::int64_t network) const {
    return {records_.get() + network * plan_.epochs, static_cast<std::size_t>(plan_.epochs)};
  }

  /// Takes in the other processes' networks.
  void merge(const Sharing& sharing);
  /// Of the repeats that are complete.
  [[nodiscard]] StudyResult summarise() const;

  std::vector<Outcome> outcomes;

 private:
  /// Fills in all of a row but its p-value. Returns each network's test error at the chosen epoch.
  std::vector<double> summarise(std::int64_t entrant, std::int64_t repeats, StudyRow& row) const;

  const Plan& plan_;
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would zero gigabytes before the first network starts
  std::unique_ptr<EpochRecord[]> records_;
};

/// P(|T| > |t|) for Student's T.
double two_sided_p_value(double t, std::int64_t degrees_of_freedom);

/// The corrected resampled t-test of Nadeau and Bengio (2003), on paired differences in test error.
/// Random splits of one table overlap, so the variance of the mean is taken as (1/n + test rows /
/// training rows) times that of one difference, and does not vanish as n grows.
double corrected_p_value(std::span<const double> differences, double test_ratio);

}  // namespace losskit::select
