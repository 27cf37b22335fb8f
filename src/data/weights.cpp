// The weights of a Dataset's rows.
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "data/dataset.h"
#include "formula/message.h"
#include "model/checks.h"
#include "model/matrix.h"

namespace losskit::data {
namespace {

std::vector<double> checked_weights(const at::Tensor& given, std::int64_t rows) {
  std::vector<double> weights(rows, 1);
  if (!given.defined()) {
    return weights;
  }
  LOSSKIT_CHECK_VALUE(given.dim() == 1 && given.size(0) == rows,
                      "sample_weight must have shape [{}], but has {}", rows, given.sizes());
  check_finite(given, "sample_weight");
  std::ranges::copy(span_of<double>(as_matrix(given.to(at::kCPU, at::kDouble))), weights.begin());
  const auto negative = std::ranges::find_if(weights, [](double weight) { return weight < 0; });
  LOSSKIT_CHECK_VALUE(negative == weights.end(),
                      "sample_weight is negative in row {} (counting from 0)",
                      negative - weights.begin());
  // A power of two keeps their sum in range, and their ratios exact.
  int exponent = 0;
  std::frexp(std::ranges::max(weights), &exponent);
  for (double& weight : weights) {
    weight = std::ldexp(weight, -exponent);
  }
  return weights;
}

/// Multiplies the weights by their classes' factors, and returns those.
std::vector<double> weigh_classes(const Dataset& dataset, const Weighting& weighting,
                                  std::vector<double>& weights) {
  if (weighting.of_classes.empty() && !weighting.balances_classes) {
    return {};
  }
  LOSSKIT_CHECK_VALUE(dataset.has_labels(),
                      "class weights need classes, but the task is regression");
  const std::span labels = span_of<std::int64_t>(dataset.targets);
  const std::size_t classes = std::ranges::max(labels) + 1;
  std::vector<double> factors = weighting.of_classes;
  LOSSKIT_CHECK_VALUE(factors.empty() || factors.size() >= classes,
                      "class_weight has {} entries, but there are {} classes", factors.size(),
                      classes);
  LOSSKIT_CHECK_VALUE(
      std::ranges::all_of(factors, [](double x) { return x >= 0 && std::isfinite(x); }),
      "each class_weight must be 0 or more, and finite");
  factors.resize(std::max(factors.size(), classes), 1);
  std::vector<double> totals(classes, 0);
  for (const std::int64_t row : dataset.rows) {
    totals[labels[row]] += weights[row];
  }
  for (std::size_t label = 0; weighting.balances_classes && label < classes; ++label) {
    factors[label] = totals[label] > 0 ? factors[label] / totals[label] : 0;
  }
  for (const std::int64_t row : dataset.rows) {
    weights[row] *= factors[labels[row]];
  }
  return factors;
}

/// Whether rows repeat because the features have few possible values. New rows will then be repeats
/// too, so a held-out row is meant to have been seen. `copies` counts each distinct row.
bool repeats_by_nature(const Dataset& dataset, const Rows& distinct, const Rows& copies) {
  constexpr std::int64_t kFewestCopiesOnAverage = 3;
  constexpr std::size_t kFewValues = 32;
  constexpr std::size_t kFewPatterns = 64;
  // Chance does not make every count a multiple of one number; copying a table does.
  const bool was_copied =
      distinct.size() > kFewPatterns && std::reduce(copies.begin(), copies.end(), std::int64_t{0},
                                                    std::gcd<std::int64_t, std::int64_t>) > 1;
  bool is_discrete = dataset.size() > kFewestCopiesOnAverage * std::ssize(distinct) && !was_copied;
  const cpu::MatrixView matrix = view_of(dataset.features);
  matrix.visit([&](const auto* data) {
    for (std::int64_t column = 0; is_discrete && column < matrix.columns; ++column) {
      std::set<double> values;
      for (const std::int64_t row : distinct) {
        const double value = data[row * matrix.columns + column];
        values.insert(std::isnan(value) ? HUGE_VAL : value);
      }
      is_discrete = values.size() <= kFewValues;
    }
  });
  return is_discrete;
}

void merge_equal_rows(Dataset& dataset, std::vector<double>& weights) {
  const auto bytes_of = [](const at::Tensor& matrix) {
    return [data = static_cast<const char*>(matrix.const_data_ptr()),
            size = matrix.nbytes() / matrix.size(0)](std::int64_t row) {
      return std::string_view(data + row * size, size);
    };
  };
  const auto contents = [x = bytes_of(dataset.features), y = bytes_of(dataset.targets)](
                            std::int64_t row) { return std::pair(x(row), y(row)); };
  // Sorting by contents makes the result independent of the rows' order. For a long table that is
  // worth its time only if some hashes are equal.
  constexpr std::int64_t kMostAlwaysSorted = 100'000;
  if (dataset.size() > kMostAlwaysSorted) {
    std::vector<std::size_t> hashes(dataset.size());
    std::ranges::transform(dataset.rows, hashes.begin(), [&](std::int64_t row) {
      return std::hash<std::string_view>()(contents(row).first);
    });
    std::ranges::sort(hashes);
    if (std::ranges::adjacent_find(hashes) == hashes.end()) {
      return;
    }
  }
  Rows sorted = dataset.rows;
  std::ranges::sort(sorted, {}, contents);
  Rows distinct;
  Rows copies;
  std::vector<double> totals = weights;
  for (const std::int64_t row : sorted) {
    if (!distinct.empty() && contents(row) == contents(distinct.back())) {
      totals[distinct.back()] += weights[row];
      ++copies.back();
    } else {
      distinct.push_back(row);
      copies.push_back(1);
    }
  }
  if (distinct.size() >= 2 && !repeats_by_nature(dataset, distinct, copies)) {
    dataset.rows = std::move(distinct);
    weights = std::move(totals);
  }
}

}  // namespace

std::vector<double> weigh_rows(Dataset& dataset, const Weighting& weighting, bool merges) {
  std::vector<double> weights = checked_weights(weighting.of_rows, dataset.targets.size(0));
  std::vector<double> factors = weigh_classes(dataset, weighting, weights);
  const char* source = factors.empty() ? "sample_weight" : "the weighting of classes and rows";
  if (std::erase_if(dataset.rows, [&](std::int64_t row) { return weights[row] == 0; }) > 0) {
    LOSSKIT_CHECK_VALUE(!dataset.rows.empty(), "{} is zero for every training row", source);
    const at::Tensor targets = dataset.gather(dataset.targets);
    LOSSKIT_CHECK_VALUE(!dataset.has_labels() || !targets.min().equal(targets.max()),
                        "{} leaves a single class; classification needs at least two", source);
  }
  if (merges) {
    merge_equal_rows(dataset, weights);
  }
  double total = 0;
  for (const std::int64_t row : dataset.rows) {
    total += weights[row];
  }
  const double first = weights[dataset.rows.front()];
  if (std::ranges::any_of(dataset.rows, [&](std::int64_t row) { return weights[row] != first; })) {
    const double mean = total / static_cast<double>(dataset.size());
    dataset.weights = at::tensor(weights, at::kDouble).div(mean).to(at::kFloat);
  }
  return factors;
}

}  // namespace losskit::data
