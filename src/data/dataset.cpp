#include "data/dataset.h"

#include <ATen/ops/_unique.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "formula/message.h"
#include "model/checks.h"
#include "model/encoding.h"
#include "model/matrix.h"
#include "ops/check_labels.h"

namespace losskit::data {
namespace {

void check_shapes(const at::Tensor& features, const at::Tensor& targets, const Format& format,
                  std::string_view prefix) {
  LOSSKIT_CHECK_VALUE(features.defined() && targets.defined(),
                      "{0}features and {0}targets must both be given", prefix);
  const bool is_table = features.dim() == 2 || (features.dim() > 2 && format.categories == nullptr);
  LOSSKIT_CHECK_VALUE(is_table && (targets.dim() == 1 || targets.dim() == 2),
                      "{0}features must be [N, features] and {0}targets [N] or [N, outputs], but "
                      "they are {1} and {2}",
                      prefix, features.sizes(), targets.sizes());
  LOSSKIT_CHECK_VALUE(features.size(0) == targets.size(0),
                      "{0}features has {1} rows but {0}targets has {2}", prefix, features.size(0),
                      targets.size(0));
  LOSSKIT_CHECK_VALUE(features.numel() > 0, "{}features is empty: its shape is {}", prefix,
                      features.sizes());
  LOSSKIT_CHECK_TYPE(!features.is_complex() && !targets.is_complex(),
                     "{0}features and {0}targets must be real", prefix);
}

at::Tensor as_labels(const at::Tensor& targets, Targets kind, std::string_view name) {
  LOSSKIT_CHECK_VALUE(targets.numel() == targets.size(0),
                      "{} must hold one label per row, but has shape {}; regression targets must "
                      "be floating point",
                      name, targets.sizes());
  const at::Tensor flat = targets.detach().reshape(-1).cpu();
  if (kind == Targets::any_labels) {
    return std::get<1>(at::_unique(flat, /*sorted=*/true, /*return_inverse=*/true));
  }
  at::Tensor labels = flat.to(at::kLong).contiguous();
  const at::Tensor wrong = labels.ne(flat).logical_or(labels.lt(0)).nonzero();
  if (wrong.size(0) > 0) {
    const auto row = wrong[0].item<std::int64_t>();
    LOSSKIT_THROW_VALUE(
        "{} must be class indices 0, 1, ..., but row {} has {}; for regression, use a linear "
        "output",
        name, row, flat[row].item<double>());
  }
  return labels;
}

}  // namespace

double Dataset::effective_size() const {
  if (!weights.defined()) {
    return static_cast<double>(size());
  }
  const at::Tensor own = gather(weights).to(at::kDouble);
  return own.sum().square().div(own.square().sum()).item<double>();
}

Dataset Dataset::at_places(std::span<const std::int64_t> places) const {
  Rows some(places.size());
  std::ranges::transform(places, some.begin(), [&](std::int64_t place) { return rows[place]; });
  return view(std::move(some));
}

Dataset Dataset::sample(std::int64_t most) const {
  Rows places = all_rows(std::min(size(), most));
  for (std::int64_t& place : places) {
    place = place * size() / std::ssize(places);
  }
  return at_places(places);
}

at::Tensor Dataset::gather(const at::Tensor& all) const {
  if (!all.defined() || (size() == all.size(0) && std::ranges::is_sorted(rows))) {
    return all;
  }
  return all.index_select(0, at::tensor(rows, at::kLong).to(all.device()));
}

Splitter Dataset::splitter() const {
  const at::Tensor labels = has_labels() ? gather(targets) : at::Tensor();
  return {size(), span_of<std::int64_t>(labels), span_of<std::int64_t>(gather(groups))};
}

bool holds_classes(const at::Tensor& targets, std::optional<Output> output) {
  return output ? output != Output::linear : targets.defined() && !targets.is_floating_point();
}

Dataset make_dataset(const at::Tensor& features, const at::Tensor& targets, const Format& format,
                     std::string_view prefix) {
  check_shapes(features, targets, format, prefix);
  const std::string name = std::string(prefix) + "targets";
  check_finite(features, std::string(prefix) + "features", format.allows_missing);
  check_finite(targets, name);
  const std::int64_t rows = features.size(0);
  return {
      .features = format.categories == nullptr
                      ? features.detach()
                      : as_matrix(Encoding(features.size(1), *format.categories).apply(features)),
      .targets = format.targets == Targets::values
                     ? as_matrix(targets.reshape({rows, targets.numel() / rows}))
                     : as_labels(targets, format.targets, name),
      .rows = all_rows(rows)};
}

void set_groups(Dataset& dataset, const at::Tensor& groups) {
  if (!groups.defined()) {
    return;
  }
  const std::int64_t rows = dataset.targets.size(0);
  LOSSKIT_CHECK_VALUE(
      groups.dim() == 1 && groups.size(0) == rows &&
          c10::isIntegralType(groups.scalar_type(), true),
      "groups must hold one integer for each of the {} rows, but is {} with shape {}", rows,
      groups.scalar_type(), groups.sizes());
  dataset.groups = groups.to(at::kCPU, at::kLong).contiguous();
}

std::int64_t count_classes(const Dataset& dataset, std::int64_t named, std::int64_t few) {
  const auto [lowest, highest] = std::ranges::minmax(span_of<std::int64_t>(dataset.targets));
  LOSSKIT_CHECK_VALUE(lowest != highest,
                      "targets has a single class; classification needs at least two");
  const std::int64_t classes = std::max(highest, named - 1) + 1;
  LOSSKIT_CHECK_VALUE(classes <= std::max(few, dataset.targets.size(0) / 2),
                      "targets has {} classes in {} rows; for regression, give floating-point "
                      "targets or a linear output",
                      classes, dataset.targets.size(0));
  return classes;
}

void check_targets_fit(const Dataset& dataset, std::int64_t outputs, std::string_view name) {
  if (dataset.has_labels()) {
    ops::check_labels(dataset.targets, outputs, name);
  } else {
    LOSSKIT_CHECK_VALUE(dataset.targets.size(1) == outputs,
                        "{} has shape {} but the model has {} output(s)", name,
                        dataset.targets.sizes(), outputs);
  }
}

}  // namespace losskit::data
