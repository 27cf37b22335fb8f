// Training data, which is checked, coded and weighted once. A split is a view of its rows.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "data/split.h"
#include "losskit/network.h"

namespace losskit::data {

/// Copies share the tensors.
struct Dataset {
  /// For an Mlp, its inputs as as_matrix gives them. For another module, as they were given.
  at::Tensor features{};
  /// On the CPU: int64 class indices [N], or a matrix [N, outputs] of regression targets.
  at::Tensor targets{};
  /// float32 [N], with a mean of 1 over the rows; undefined if all are 1.
  at::Tensor weights{};
  /// Those of the N that belong to this set. A row's *place* is its position in this list.
  Rows rows{};
  /// int64 [N], or undefined. Rows with the same value stay together in a split.
  at::Tensor groups{};

  [[nodiscard]] std::int64_t size() const { return std::ssize(rows); }
  [[nodiscard]] bool has_labels() const { return targets.dim() == 1; }
  /// As many rows of equal weight would tell as much (Kish, 1965).
  [[nodiscard]] double effective_size() const;

  [[nodiscard]] Dataset view(Rows some) const {
    return {features, targets, weights, std::move(some), groups};
  }
  [[nodiscard]] Dataset at_places(std::span<const std::int64_t> places) const;
  /// Up to `count` rows, from the place `first` on.
  [[nodiscard]] Dataset slice(std::int64_t first, std::int64_t count) const {
    return view({rows.begin() + first, rows.begin() + std::min(first + count, size())});
  }
  /// At most this many rows, evenly spread.
  [[nodiscard]] Dataset sample(std::int64_t most) const;

  /// This set's rows of one of the tensors above, in order. Undefined stays undefined.
  [[nodiscard]] at::Tensor gather(const at::Tensor& all) const;
  /// It draws places, and keeps the classes in proportion.
  [[nodiscard]] Splitter splitter() const;
};

enum class Targets : std::uint8_t {
  values,
  class_indices,  // whole numbers in a floating type, and a column [N, 1], will do
  any_labels,     // to be numbered 0, 1, ... in ascending order
};

/// What the caller's tensors mean.
struct Format {
  Targets targets;
  /// Null for a module other than Mlp, whose features may have any shape.
  const Categories* categories = nullptr;
  bool allows_missing = false;
};

/// Floating-point targets are regression and all others classes, unless the output is named.
bool holds_classes(const at::Tensor& targets, std::optional<Output> output);

/// Throws c10::ValueError, with `prefix` before the arguments' names.
Dataset make_dataset(const at::Tensor& features, const at::Tensor& targets, const Format& format,
                     std::string_view prefix = "");

/// Checks the groups, which may be undefined, and gives them to the rows.
void set_groups(Dataset& dataset, const at::Tensor& groups);

/// The highest label plus one, and at least `named`. Throws c10::ValueError if that is above `few`
/// and leaves under two rows for each.
std::int64_t count_classes(const Dataset& dataset, std::int64_t named, std::int64_t few);

/// Throws c10::ValueError unless a network with this many outputs can have the targets.
void check_targets_fit(const Dataset& dataset, std::int64_t outputs, std::string_view name);

struct Weighting {
  at::Tensor of_rows{};  // may be undefined
  std::vector<double> of_classes{};
  bool balances_classes = false;
};

/// Gives the rows their weights, and leaves out those whose weight is 0. Returns the factor that
/// each class has got, or nothing.
///
/// With `merges`, equal rows become one with their total weight. Then a split cannot have a row on
/// both sides, and a weight of 2 gives exactly the result of a row given twice.
std::vector<double> weigh_rows(Dataset& dataset, const Weighting& weighting, bool merges);

/// Of a contiguous CPU tensor; empty if that is undefined.
template <class T>
std::span<const T> span_of(const at::Tensor& tensor) {
  return tensor.defined() ? std::span(tensor.const_data_ptr<T>(), tensor.numel())
                          : std::span<const T>();
}

/// Over the last axis, which runs over rows. `weights` may be undefined.
inline at::Tensor weighted_mean(const at::Tensor& x, const at::Tensor& weights) {
  return weights.defined() ? x.mul(weights.to(x.device())).sum(-1).div(weights.sum().item())
                           : x.mean(-1);
}

}  // namespace losskit::data
