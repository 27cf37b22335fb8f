#include "data/split.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace losskit::data {

Rows all_rows(std::int64_t count) {
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Splitter::Splitter(std::int64_t rows, std::span<const std::int64_t> labels,
                   std::span<const std::int64_t> groups)
    : unit_of_row_(all_rows(rows)), unit_sizes_(rows, 1) {
  std::vector<std::int64_t> unit_labels(labels.begin(), labels.end());
  unit_labels.resize(rows, 0);
  if (!groups.empty()) {
    std::unordered_map<std::int64_t, std::int64_t> unit_of_group;
    std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> votes;
    for (std::int64_t row = 0; row < rows; ++row) {
      unit_of_row_[row] =
          unit_of_group.try_emplace(groups[row], unit_of_group.size()).first->second;
      ++votes[{unit_of_row_[row], unit_labels[row]}];
    }
    unit_sizes_.assign(unit_of_group.size(), 0);
    std::vector<std::int64_t> most_votes(unit_of_group.size(), 0);
    for (const auto& [ballot, count] : votes) {
      const auto [unit, label] = ballot;
      unit_sizes_[unit] += count;
      if (count > most_votes[unit]) {
        most_votes[unit] = count;
        unit_labels[unit] = label;
      }
    }
  }
  for (std::int64_t unit = 0; unit < units(); ++unit) {
    strata_.resize(std::max<std::size_t>(strata_.size(), unit_labels[unit] + 1));
    strata_[unit_labels[unit]].push_back(unit);
  }
}

/// A random order of the units in which every stretch holds the classes in proportion.
Rows Splitter::interleave_strata(Random& random) const {
  // Each class is laid evenly over [0, units), from a random start. A counting sort merges them.
  Rows place_of(units());
  Rows first_at(units() + 1, 0);
  for (Rows stratum : strata_) {
    random.shuffle(stratum);
    const double spacing = static_cast<double>(units()) / static_cast<double>(stratum.size());
    double rank = random.uniform();
    for (const std::int64_t unit : stratum) {
      place_of[unit] = std::min(static_cast<std::int64_t>(rank++ * spacing), units() - 1);
      ++first_at[place_of[unit] + 1];
    }
  }
  std::partial_sum(first_at.begin(), first_at.end(), first_at.begin());
  Rows order(units());
  for (std::int64_t unit = 0; unit < units(); ++unit) {
    order[first_at[place_of[unit]]++] = unit;
  }
  return order;
}

std::vector<Rows> Splitter::split(std::span<const double> fractions, Random& random) const {
  const Rows order = interleave_strata(random);
  std::vector<std::size_t> part_of_unit(order.size(), fractions.size());
  std::size_t next = 0;
  double wanted = 0;  // rows that this part and the earlier ones still lack
  for (std::size_t part = 0; part < fractions.size(); ++part) {
    wanted += fractions[part] * static_cast<double>(unit_of_row_.size());
    const std::size_t limit = order.size() - (fractions.size() - part);
    do {
      wanted -= static_cast<double>(unit_sizes_[order[next]]);
      part_of_unit[order[next++]] = part;
    } while (next < limit && 2 * wanted >= static_cast<double>(unit_sizes_[order[next]]));
  }
  std::vector<Rows> parts(fractions.size() + 1);
  for (std::int64_t row = 0; row < std::ssize(unit_of_row_); ++row) {
    parts[part_of_unit[unit_of_row_[row]]].push_back(row);
  }
  return parts;
}

}  // namespace losskit::data
