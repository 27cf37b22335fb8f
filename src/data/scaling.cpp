#include "data/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "formula/message.h"
#include "kernels/cpu/median.h"
#include "model/matrix.h"

namespace losskit::data {
namespace {

struct Weighted {
  double value;
  double weight;
};

double total_weight(std::span<const Weighted> items) {
  return std::accumulate(items.begin(), items.end(), 0.0,
                         [](double sum, Weighted item) { return sum + item.weight; });
}

/// The lowest value up to which the weights add up to `wanted`. Reorders the items.
double quantile(std::span<Weighted> items, double wanted) {
  while (items.size() > 1) {
    const std::size_t half = items.size() / 2;
    std::ranges::nth_element(items, items.begin() + std::ssize(items) / 2, {}, &Weighted::value);
    const double below = total_weight(items.first(half));
    items = below >= wanted ? items.first(half) : items.subspan(half);
    wanted -= below >= wanted ? 0 : below;
  }
  return items.front().value;
}

/// Where the weights split evenly between two values, it is their mean.
double median(std::span<Weighted> items) {
  constexpr double kRounding = 2e-7;  // of float32 weights
  const double half = total_weight(items) / 2;
  return std::midpoint(quantile(items, half * (1 - kRounding)),
                       quantile(items, half * (1 + kRounding)));
}

/// As cpu::robust_scale, about a given centre.
double robust_scale(std::span<Weighted> items, double centre) {
  double sum = 0;
  for (Weighted& item : items) {
    item.value = std::abs(item.value - centre);
    sum += item.weight * item.value;
  }
  return std::isnan(sum)
             ? sum
             : scale_from_deviations(median(items), [&] { return sum / total_weight(items); });
}

/// A constant column gets a scale of 0.
Scaling scale_columns(const at::Tensor& tensor, const Dataset& dataset) {
  const cpu::MatrixView matrix = view_of(tensor);
  const std::span weights = span_of<float>(dataset.weights);
  const auto weight_of = [&](std::int64_t row) { return weights.empty() ? 1.0 : weights[row]; };
  const std::int64_t heaviest = std::ranges::max(dataset.rows, {}, weight_of);
  Scaling scaling(matrix.columns);
  matrix.visit([&](const auto* data) {
    // Measured from one of its values, a constant column has sums of exactly 0, and a large offset
    // costs no digits.
    std::vector<double> origin(matrix.columns, 0);
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      double value = data[heaviest * matrix.columns + column];
      for (auto row = dataset.rows.begin(); std::isnan(value) && row != dataset.rows.end(); ++row) {
        value = data[*row * matrix.columns + column];
      }
      origin[column] = std::isnan(value) ? 0 : value;
    }
    std::vector<double> sums(matrix.columns, 0);
    std::vector<double> squares(matrix.columns, 0);
    std::vector<double> counts(matrix.columns, 0);
    for (const std::int64_t row : dataset.rows) {
      const double weight = weight_of(row);
      for (std::int64_t column = 0; column < matrix.columns; ++column) {
        const double distance = data[row * matrix.columns + column] - origin[column];
        // With no branch, so that the loop is vectorised.
        const double known = std::isnan(distance) ? 0 : distance;
        sums[column] += weight * known;
        squares[column] += weight * known * known;
        counts[column] += std::isnan(distance) ? 0 : weight;
      }
    }
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      LOSSKIT_CHECK_VALUE(
          std::isfinite(squares[column]),
          "column {} spreads too widely to be standardised; the limit is about 1e150", column);
      const double count = counts[column] > 0 ? counts[column] : 1;
      const double shift = sums[column] / count;
      const double deviation = std::sqrt(squares[column] / count - shift * shift);
      scaling.mean[column] = origin[column] + shift;
      scaling.scale[column] = deviation > 0 ? deviation : 0;
    }
  });
  return scaling;
}

template <class T>
std::vector<Weighted> with_weights(std::span<T> values, std::span<const float> weights) {
  std::vector<Weighted> items(weights.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = {values[i], weights[i]};
  }
  return items;
}

}  // namespace

Scaling scale_features(const Dataset& dataset) {
  const double rounding =
      2 * (view_of(dataset.features).is_double ? std::numeric_limits<double>::epsilon()
                                               : std::numeric_limits<float>::epsilon());
  constexpr double kWholeStep = 0.01;  // large whole numbers may be one unit apart, and are exact
  Scaling scaling = scale_columns(dataset.features, dataset);
  for (std::size_t column = 0; column < scaling.mean.size(); ++column) {
    if (const double size = std::abs(scaling.mean[column]);
        scaling.scale[column] <= std::min(rounding * size, kWholeStep)) {
      scaling.scale[column] = std::max(size, 1.0);
    }
  }
  return scaling;
}

Scaling scale_targets(const Dataset& dataset, bool robustly) {
  Scaling scaling = scale_columns(dataset.targets, dataset);
  std::ranges::replace(scaling.scale, 0, 1);
  if (!robustly) {
    return scaling;
  }
  const cpu::MatrixView matrix = view_of(dataset.targets);
  const at::Tensor weights = dataset.gather(dataset.weights);
  std::vector<double> values(dataset.size());
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    matrix.visit([&](const auto* data) {
      std::ranges::transform(dataset.rows, values.begin(),
                             [&](std::int64_t row) { return data[row * matrix.columns + column]; });
    });
    if (weights.defined()) {
      std::vector<Weighted> items = with_weights(std::span(values), span_of<float>(weights));
      scaling.mean[column] = median(items);
      scaling.scale[column] = robust_scale(items, scaling.mean[column]);
    } else {
      scaling.mean[column] = cpu::median(std::span(values));
      scaling.scale[column] = cpu::robust_scale(std::span(values), /*centred=*/true);
    }
  }
  return scaling;
}

double robust_deviation(std::span<const float> residuals, std::int64_t outputs,
                        std::span<const float> weights) {
  std::vector<float> column(residuals.size() / outputs);
  double largest = 0;
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::size_t row = 0; row < column.size(); ++row) {
      column[row] = residuals[row * outputs + output];
    }
    std::vector<Weighted> items = with_weights(std::span(column), weights);
    const double deviation = weights.empty()
                                 ? cpu::robust_scale(std::span(column), /*centred=*/false)
                                 : robust_scale(items, 0);
    largest = deviation > largest || std::isnan(deviation) ? deviation : largest;
  }
  return largest;
}

}  // namespace losskit::data
