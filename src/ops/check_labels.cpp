#include "ops/check_labels.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <span>

#include "formula/message.h"
#include "ops/on_gpu.h"
#include "ops/output_layer.h"
#include "ops/plain_tensor.h"
#include "ops/tracing.h"

namespace losskit::ops {

bool check_labels(const at::Tensor& labels, std::int64_t outputs, std::string_view caller,
                  std::optional<std::int64_t> ignored) {
  const std::int64_t classes = count_classes(outputs);
  const at::Tensor wide = labels.scalar_type() == at::kLong ? labels : labels.to(at::kLong);
  if (!is_plain_cpu(labels) || is_transformed(labels)) {
    const at::Tensor counted = ignored ? wide.masked_fill(wide == *ignored, 0) : wide;
    refuse_if((counted.clamp(0, classes - 1) != counted).any(),
              formatted("{}: a label is out of range", caller));
    return ignored.has_value();
  }
  const c10::MaybeOwned<at::Tensor> dense = wide.expect_contiguous();
  const std::span all(dense->const_data_ptr<std::int64_t>(), dense->numel());
  // The sign bits gather in a loop that vectorises on any processor.
  std::uint64_t signs = 0;
  for (const std::uint64_t label : all) {
    signs |= label | (classes - 1 - label);
  }
  if (static_cast<std::int64_t>(signs) >= 0) {
    return ignored >= 0 && ignored < classes;
  }
  const auto wrong = std::ranges::find_if(
      all, [&](std::int64_t label) { return (label < 0 || label >= classes) && label != ignored; });
  LOSSKIT_CHECK_VALUE(
      wrong == all.end(),
      "{}: the label in row {} is {}, but with {} output(s) labels must be from 0 to {}", caller,
      (wrong - all.begin()) / (std::ssize(all) / labels.size(0)), *wrong, outputs, classes - 1);
  return true;
}

at::Tensor counted_labels(const at::Tensor& labels, std::int64_t outputs, std::int64_t ignored) {
  if (has_gpu_kernels(labels.device()) && is_readable(labels)) {
    return count_labels_on_gpu(labels, count_classes(outputs), ignored);
  }
  return check_labels(labels, outputs, "classification_loss", ignored)
             ? labels.to(at::kLong) != ignored
             : at::Tensor();
}

CountedProbabilities counted_probabilities(const at::Tensor& labels, std::int64_t ignored,
                                           at::ScalarType type) {
  const at::Tensor given = labels.is_floating_point() ? labels : labels.to(type);
  // Mixing labels can round to just beyond 1.
  const double slack = c10::isReducedFloatingType(given.scalar_type()) ? 0.01 : 1e-5;
  const bool on_host = given.is_cpu() && is_readable(given);
  if (given.sym_numel() == 0) {
    return {given, {}};
  }
  if (on_host && (ignored < 0 || ignored > 1)) {
    const auto [lowest, highest] = given.detach().aminmax();
    if (lowest.item<double>() >= -slack && highest.item<double>() <= 1 + slack) {
      return {given, {}};
    }
  }
  const at::Tensor counted = given != ignored;
  const at::Tensor probabilities = at::where(counted, given, 0);
  // A NaN passes, and shows in the loss.
  const at::Tensor lowest = probabilities.detach().min();
  const at::Tensor highest = probabilities.detach().max();
  std::string message = formatted(
      "classification_loss: labels with the logits' shape must be from 0 to 1, or ignore_index "
      "({})",
      ignored);
  if (on_host) {
    message += formatted(", but one is {}",
                         (lowest.item<double>() < -slack ? lowest : highest).item<double>());
  }
  refuse_if((lowest < -slack).logical_or(highest > 1 + slack), message);
  return {probabilities, counted};
}

}  // namespace losskit::ops
