#include "train/learner.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include "ops/output_layer.h"

namespace losskit::train {

at::Tensor code_targets(const Task& task, const at::Tensor& targets, at::ScalarType type) {
  if (task.output != Output::linear) {
    return ops::code_labels(targets.cpu(), task.outputs, task.output, type);
  }
  const Scaling& scaling = task.target_scaling;
  return ((targets.cpu() - at::tensor(scaling.mean, at::kDouble)) /
          at::tensor(scaling.scale, at::kDouble))
      .to(type);
}

Architecture architecture_of(const MlpImpl& model) {
  const MlpOptions& options = model.options();
  return {model.feature_mean.numel(), options.hidden, options.outputs, options.activation,
          options.output};
}

std::vector<double> flatten(const std::vector<at::Tensor>& tensors) {
  std::vector<double> values;
  for (const at::Tensor& tensor : tensors) {
    const std::size_t start = values.size();
    values.resize(start + tensor.numel());
    at::from_blob(values.data() + start, tensor.sizes(), at::kDouble).copy_(tensor.detach());
  }
  return values;
}

void unflatten(std::span<const double> values, const std::vector<at::Tensor>& tensors) {
  auto* next = const_cast<double*>(values.data());  // only read
  for (const at::Tensor& tensor : tensors) {
    tensor.detach().copy_(at::from_blob(next, tensor.sizes(), at::kDouble));
    next += tensor.numel();
  }
}

}  // namespace losskit::train
