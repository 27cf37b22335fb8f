#include "study/folds.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <array>

#include "train/data.h"
#include "train/owned_table.h"
#include "train/split.h"

namespace losskit::studies {
namespace {

constexpr std::int64_t kParts = 5;
/// A small table is split up to three times, or chance would make the choice.
constexpr std::size_t kMostFolds = 15;
/// More rows would cost time, and change the choice little.
constexpr std::int64_t kMostRows = 20'000;
constexpr std::int64_t kEnoughHeldOutRows = 1500;

at::Tensor select(const at::Tensor& all, const train::Rows& rows) {
  return all.index_select(0, at::tensor(rows, at::kLong).to(all.device()));
}

/// Stratified by class. Each part holds rows of the task's data.
std::vector<train::Rows> split(const train::Task& task, std::uint64_t seed, std::uint64_t repeat) {
  const train::Rows& rows = task.training.rows;
  const std::int64_t count = std::ssize(rows);
  TORCH_CHECK_VALUE(count >= 2,
                    "fit: cross-validation needs 2 or more rows, but there is 1 sample");
  const at::Tensor labels =
      task.output == Output::linear ? at::Tensor() : select(task.training.targets, rows);
  const std::int64_t parts = std::min(kParts, count);
  const bool samples = count > kMostRows + kParts;
  const double share = samples ? kMostRows / static_cast<double>(count) : 1;
  const std::vector<double> fractions(samples ? parts : parts - 1,
                                      share / static_cast<double>(parts));
  Random random(seed, 3 + repeat);
  std::vector<train::Rows> places =
      train::Splitter(count, train::span_of(labels), {}).split(fractions, random);
  places.resize(parts);
  for (train::Rows& part : places) {
    std::ranges::transform(part, part.begin(), [&](std::int64_t place) { return rows[place]; });
  }
  return places;
}

}  // namespace

Folds::Folds(const MlpImpl& model, const train::Task& task, std::uint64_t seed) {
  const train::OwnedTable table(task.training, task, model);
  train::Rows held_out;
  std::vector<train::Rows> parts;
  // Two folds at least, which a second thread gets through in the time of one.
  while (all.size() < 2 || (all.size() < kMostFolds && std::ssize(held_out) < kEnoughHeldOutRows)) {
    if (parts.empty() || all.size() % parts.size() == 0) {
      parts = split(task, seed, all.size());
    }
    const train::Rows& part = parts[all.size() % parts.size()];
    train::Rows others;
    for (const train::Rows& other : parts) {
      if (&other != &part) {
        others.insert(others.end(), other.begin(), other.end());
      }
    }
    Fold& fold = all.emplace_back();
    fold.training.pack(table.table(), others);
    fold.held_out.pack(table.table(), part);
    fold.first_held_out = std::ssize(held_out);
    held_out.insert(held_out.end(), part.begin(), part.end());
  }
  if (task.training.weights.defined()) {
    weights = select(task.training.weights, held_out);
  }
  targets = select(task.training.targets, held_out);
  if (task.output == Output::linear) {
    targets = train::code_targets(task, targets, at::kFloat);
  }
}

}  // namespace losskit::studies
