#include "train/sample_weights.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>

#include "model/checks.h"
#include "train/data.h"

namespace losskit::train {
namespace {

std::vector<double> checked_weights(const at::Tensor& given, std::int64_t rows) {
  if (!given.defined()) {
    return std::vector<double>(rows, 1);  // NOLINT(modernize-return-braced-init-list)
  }
  TORCH_CHECK_VALUE(given.dim() == 1 && given.size(0) == rows, "sample_weight must have shape [",
                    rows, "], but has ", given.sizes());
  check_finite(given, "sample_weight");
  std::vector<double> weights = flatten({given});
  const auto negative = std::ranges::find_if(weights, [](double weight) { return weight < 0; });
  TORCH_CHECK_VALUE(negative == weights.end(), "sample_weight is negative in row ",
                    negative - weights.begin(), " (counting from 0)");
  // A power of two keeps their sum in range, and their ratios exact.
  int exponent = 0;
  std::frexp(std::ranges::max(weights), &exponent);
  for (double& weight : weights) {
    weight = std::ldexp(weight, -exponent);
  }
  return weights;
}

void merge_equal_rows(Examples& examples, std::vector<double>& weights) {
  // Where a few patterns repeat many times, a held-out row is meant to have been seen.
  constexpr std::size_t kMostRepeatsOnAverage = 3;
  const at::Tensor features = as_matrix(examples.features);
  const at::Tensor targets = as_matrix(examples.targets);
  const auto bytes_of = [](const at::Tensor& matrix) {
    return [data = static_cast<const char*>(matrix.const_data_ptr()),
            size = matrix.nbytes() / matrix.size(0)](std::int64_t row) {
      return std::string_view(data + row * size, size);
    };
  };
  const auto contents = [x = bytes_of(features), y = bytes_of(targets)](std::int64_t row) {
    return std::pair(x(row), y(row));
  };
  Rows sorted = examples.rows;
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
    examples.rows = std::move(distinct);
    weights = std::move(totals);
  }
}

}  // namespace

void weigh_rows(Task& task, const at::Tensor& given, bool merges) {
  constexpr std::size_t kMostRowsToMerge =
      100'000;  // sorting more would take longer than it is worth
  Examples& training = task.training;
  merges = merges && training.rows.size() <= kMostRowsToMerge;
  if (!given.defined() && !merges) {
    return;
  }
  std::vector<double> weights = checked_weights(given, training.features.size(0));
  const auto is_weightless = [&](std::int64_t row) { return weights[row] == 0; };
  const bool validates_on_same_rows = task.validation.targets.is_same(training.targets);
  std::erase_if(training.rows, is_weightless);
  if (validates_on_same_rows) {
    std::erase_if(task.validation.rows, is_weightless);
  }
  TORCH_CHECK_VALUE(!training.rows.empty(), "sample_weight is zero for every training row");
  if (task.output != Output::linear) {
    const auto label_of = [labels = span_of(training.targets)](std::int64_t row) {
      return labels[row];
    };
    TORCH_CHECK_VALUE(
        !given.defined() || std::ranges::adjacent_find(training.rows, std::not_equal_to(),
                                                       label_of) != training.rows.end(),
        "sample_weight leaves a single class; classification needs at least two");
  }
  if (merges) {
    merge_equal_rows(training, weights);
  }
  double total = 0;
  for (const std::int64_t row : training.rows) {
    total += weights[row];
  }
  const double mean = total / static_cast<double>(training.rows.size());
  if (std::ranges::any_of(training.rows, [&](std::int64_t row) { return weights[row] != mean; })) {
    training.weights = at::tensor(weights, at::kDouble).div(mean).to(at::kFloat);
    task.validation.weights = validates_on_same_rows ? training.weights : at::Tensor();
  }
}

}  // namespace losskit::train
