#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/random.h"

namespace losskit::data {

using Rows = std::vector<std::int64_t>;

/// Draws random splits of a table's rows.
class Splitter {
 public:
  /// With `labels`, each class is spread over the parts in proportion. With `groups`, rows of one
  /// group stay together, and the group counts towards its commonest class. Either may be empty.
  Splitter(std::int64_t rows, std::span<const std::int64_t> labels,
           std::span<const std::int64_t> groups);

  /// Rows, or groups if there are any: the most parts that a split can have.
  [[nodiscard]] std::int64_t units() const { return std::ssize(unit_sizes_); }

  /// A part for each fraction, and one for the rest. None is empty, and each is in ascending order.
  [[nodiscard]] std::vector<Rows> split(std::span<const double> fractions, Random& random) const;

 private:
  [[nodiscard]] Rows interleave_strata(Random& random) const;

  std::vector<std::int64_t> unit_of_row_;
  std::vector<std::int64_t> unit_sizes_;
  std::vector<Rows> strata_;  // the units of each class
};

Rows all_rows(std::int64_t count);

}  // namespace losskit::data
