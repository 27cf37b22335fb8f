#include "select/tails.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/deviation.h"
#include "train/schedule.h"

namespace losskit::select {
namespace {

/// Distinct values in ascending order, each with the total weight of its rows.
using Histogram = std::vector<std::pair<double, double>>;

Histogram histogram_of(Histogram items) {
  std::ranges::sort(items);
  Histogram distinct;
  for (const auto& [value, weight] : items) {
    if (distinct.empty() || distinct.back().first != value) {
      distinct.emplace_back(value, 0);
    }
    distinct.back().second += weight;
  }
  return distinct;
}

/// What ties among the targets say. Counts have them, and so do amounts that are mostly zero.
struct Ties {
  explicit Ties(const HeldOutColumn& column) {
    constexpr double kDominant = 0.2;
    constexpr double kCommon = 0.03;
    Histogram items;
    std::ranges::transform(column.targets, column.weights, std::back_inserter(items),
                           [](double target, double weight) { return std::pair(target, weight); });
    const double total = std::reduce(column.weights.begin(), column.weights.end());
    double most = kDominant * total;
    double last_common = -HUGE_VAL;
    double closest = HUGE_VAL;
    for (const auto& [value, weight] : histogram_of(std::move(items))) {
      if (weight > most) {
        most = weight;
        dominant = value;
      }
      if (weight >= kCommon * total) {
        closest = std::min(closest, value - std::exchange(last_common, value));
      }
    }
    step = std::isfinite(closest) ? closest : 0;
  }

  double dominant = NAN;  // a value that a fifth of the rows or more have
  double step = 0;        // between the common values
};

/// The sizes of the residuals, as shares of the weight that lie beyond each size.
class Survival {
 public:
  explicit Survival(Histogram sizes) : sizes_(histogram_of(std::move(sizes))) {
    for (std::size_t i = 1; i < sizes_.size(); ++i) {
      sizes_[i].second += sizes_[i - 1].second;
    }
  }

  [[nodiscard]] double weight_up_to(double size) const {
    const auto above = std::ranges::upper_bound(sizes_, size, {}, &Histogram::value_type::first);
    return above == sizes_.begin() ? 0 : std::prev(above)->second;
  }

  [[nodiscard]] double median() const {
    return std::ranges::lower_bound(sizes_, sizes_.back().second / 2, {},
                                    &Histogram::value_type::second)
        ->first;
  }

 private:
  Histogram sizes_;  // with cumulative weights
};

/// Minus the logarithm of Chernoff's bound on the chance that, of `count` rows which each get
/// further with probability `expected`, as many as the share `observed` do.
double surprise_at(double observed, double expected, double count) {
  const auto part = [](double p, double q) { return p > 0 ? p * std::log(p / q) : 0; };
  return observed > expected ? count * (part(observed, expected) + part(1 - observed, 1 - expected))
                             : 0;
}

/// Among the sizes up to `limit`, finds the stretch across which they thin out least plausibly, and
/// returns its start; or infinity if a real tail could do the same. The heaviest real tail is taken
/// to be a lognormal one whose logarithm has a deviation of 2.5.
double find_gap(const Survival& survival, double from, double limit, double rows_per_weight) {
  constexpr double kHeaviest = 2.5;
  constexpr double kConvincing = 7;
  constexpr double kLogStep = 0.17;  // four to a doubling
  constexpr std::size_t kWidestBand = 8;
  const double total = survival.weight_up_to(limit);
  const auto size_at = [&](std::size_t step) {
    return from * std::exp(kLogStep * static_cast<double>(step));
  };
  std::vector<double> beyond;
  while (survival.weight_up_to(size_at(beyond.size())) < total) {
    beyond.push_back(total - survival.weight_up_to(size_at(beyond.size())));
  }
  const std::size_t steps = beyond.size();
  beyond.resize(steps + kWidestBand + 1, 0);
  double best = kConvincing;
  double start = HUGE_VAL;
  for (std::size_t a = 0; a < steps; ++a) {
    const auto consider = [&](double further, double all, double expected) {
      const double surprise =
          all > 0 ? surprise_at(further / all, expected, all * rows_per_weight) : 0;
      if (surprise > best) {
        best = surprise;
        start = size_at(a);
      }
    };
    // A Gaussian's hazard where this share is left, within 2% from a share of 0.2 down.
    const double hazard = std::sqrt(-2 * std::log(std::min(beyond[a] / total, 0.5))) - 0.38;
    for (std::size_t b = a + 1; b < steps; ++b) {
      // Too many of the sizes beyond a get beyond b.
      consider(beyond[b], beyond[a], std::pow(size_at(a) / size_at(b), hazard / kHeaviest));
      // A band from b on holds more than one as wide from a on: a second hump.
      if (const std::size_t width = b - a; width <= kWidestBand) {
        const double ratio = std::pow(size_at(a) / size_at(b), (hazard - 0.6) / kHeaviest);
        consider(beyond[b] - beyond[b + width], beyond[a] - beyond[b + width], ratio / (1 + ratio));
      }
    }
  }
  return start;
}

/// Pearson's; 0 if either is constant.
double correlation(std::span<const double> a, std::span<const double> b,
                   std::span<const double> weights) {
  const double total = std::reduce(weights.begin(), weights.end());
  const double mean_a = std::inner_product(a.begin(), a.end(), weights.begin(), 0.0) / total;
  const double mean_b = std::inner_product(b.begin(), b.end(), weights.begin(), 0.0) / total;
  double both = 0;
  double of_a = 0;
  double of_b = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    both += weights[i] * (a[i] - mean_a) * (b[i] - mean_b);
    of_a += weights[i] * (a[i] - mean_a) * (a[i] - mean_a);
    of_b += weights[i] * (b[i] - mean_b) * (b[i] - mean_b);
  }
  return of_a * of_b > 0 ? both / std::sqrt(of_a * of_b) : 0;
}

/// Errors strike regardless of the features. So the residuals with sizes from `low` to `high` are
/// real if a network that aims at the mean leans towards them, or if they gather at one end of the
/// predictions.
bool is_predictable(const HeldOutColumn& column, double low, double high) {
  constexpr double kClearCorrelation = 0.3;
  constexpr double kStandardErrors = 4;
  const std::size_t count = column.targets.size();
  std::vector<double> weights = column.weights;
  std::vector<double> sides(count);
  std::vector<double> is_large(count);
  std::vector<double> levels(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double residual = column.residuals[i];
    weights[i] = std::abs(residual) > high ? 0 : weights[i];
    is_large[i] = std::abs(residual) > low ? 1 : 0;
    sides[i] = std::copysign(is_large[i], residual);
    levels[i] = column.targets[i] - residual;
  }
  const double clear =
      std::max(kClearCorrelation, kStandardErrors / std::sqrt(column.independent_rows));
  const auto leans = [&](std::vector<double> lean) {
    std::ranges::transform(column.residuals, lean, lean.begin(), std::minus<>());
    return correlation(lean, sides, weights) > clear;
  };
  return std::abs(correlation(levels, is_large, weights)) > clear ||
         std::ranges::any_of(column.residuals_of_means, leans);
}

}  // namespace

double find_cut_off(const HeldOutColumn& column) {
  constexpr double kFirstSuspect = 2;  // robust deviations
  const Ties ties(column);
  Histogram sizes;
  for (std::size_t i = 0; i < column.targets.size(); ++i) {
    if (!std::isfinite(column.residuals[i])) {
      return HUGE_VAL;
    }
    // Beside rows that are all alike, every other would look like an outlier.
    if (column.targets[i] != ties.dominant) {
      sizes.emplace_back(std::abs(column.residuals[i]), column.weights[i]);
    }
  }
  if (sizes.empty()) {
    return HUGE_VAL;
  }
  const Survival survival(std::move(sizes));
  const double deviation =
      train::usable_deviation(std::max(kPerMedianDeviation * survival.median(), ties.step));
  const double rows_per_weight =
      column.independent_rows / std::reduce(column.weights.begin(), column.weights.end());
  // Errors may come in several sizes, so what is left is searched again.
  double cut_off = HUGE_VAL;
  while (true) {
    const double gap = find_gap(survival, kFirstSuspect * deviation, cut_off, rows_per_weight);
    if (gap >= cut_off || is_predictable(column, gap, cut_off)) {
      return cut_off;
    }
    cut_off = gap;
  }
}

}  // namespace losskit::select
