// The weights of a Dataset's rows.
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <functional>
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

void merge_equal_rows(Dataset& dataset, std::vector<double>& weights) {
  // Where a few patterns repeat many times, a held-out row is meant to have been seen.
  constexpr std::size_t kMostRepeatsOnAverage = 3;
  const auto bytes_of = [](const at::Tensor& matrix) {
    return [data = static_cast<const char*>(matrix.const_data_ptr()),
            size = matrix.nbytes() / matrix.size(0)](std::int64_t row) {
      return std::string_view(data + row * size, size);
    };
  };
  const auto contents = [x = bytes_of(dataset.features), y = bytes_of(dataset.targets)](
                            std::int64_t row) { return std::pair(x(row), y(row)); };
  Rows sorted = dataset.rows;
  std::ranges::sort(sorted, {}, contents);
  Rows distinct;
  std::vector<double> totals = weights;
  for (const std::int64_t row : sorted) {
    if (!distinct.empty() && contents(row) == contents(distinct.back())) {
      totals[distinct.back()] += weights[row];
    } else {
      distinct.push_back(row);
    }
  }
  if (sorted.size() <= kMostRepeatsOnAverage * distinct.size() && distinct.size() >= 2) {
    dataset.rows = std::move(distinct);
    weights = std::move(totals);
  }
}

}  // namespace

void weigh_rows(Dataset& training, Dataset& validation, const at::Tensor& given, bool merges) {
  constexpr std::int64_t kMostRowsToMerge = 100'000;  // sorting more is not worth its time
  merges = merges && training.size() <= kMostRowsToMerge;
  if (!given.defined() && !merges) {
    return;
  }
  std::vector<double> weights = checked_weights(given, training.targets.size(0));
  const auto is_weightless = [&](std::int64_t row) { return weights[row] == 0; };
  const bool shares_rows = validation.targets.is_same(training.targets);
  std::erase_if(training.rows, is_weightless);
  if (shares_rows) {
    std::erase_if(validation.rows, is_weightless);
  }
  LOSSKIT_CHECK_VALUE(!training.rows.empty(), "sample_weight is zero for every training row");
  if (given.defined() && training.has_labels()) {
    const at::Tensor labels = training.gather(training.targets);
    LOSSKIT_CHECK_VALUE(!labels.min().equal(labels.max()),
                        "sample_weight leaves a single class; classification needs at least two");
  }
  if (merges) {
    merge_equal_rows(training, weights);
  }
  double total = 0;
  for (const std::int64_t row : training.rows) {
    total += weights[row];
  }
  const double mean = total / static_cast<double>(training.size());
  const auto is_unusual = [&](std::int64_t row) { return weights[row] != mean; };
  if (std::ranges::any_of(training.rows, is_unusual) ||
      (shares_rows && std::ranges::any_of(validation.rows, is_unusual))) {
    training.weights = at::tensor(weights, at::kDouble).div(mean).to(at::kFloat);
    validation.weights = shares_rows ? training.weights : at::Tensor();
  }
}

}  // namespace losskit::data
