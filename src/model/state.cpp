#include "model/state.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>

#include "formula/message.h"

namespace losskit {

Architecture architecture_of(const MlpImpl& model) {
  const MlpOptions& options = model.options();
  return {model.feature_mean.numel(), options.hidden, options.outputs, options.activation,
          options.output};
}

void set_scaling(const MlpImpl& model, const Scaling& features, const Scaling& targets) {
  unflatten(features.mean, {model.feature_mean});
  unflatten(features.scale, {model.feature_scale});
  unflatten(targets.mean, {model.target_mean});
  unflatten(targets.scale, {model.target_scale});
  model.has_scaling.fill_(true);
}

std::vector<at::Tensor> trainable_parameters(const torch::nn::Module& module) {
  std::vector<at::Tensor> trainable;
  for (const at::Tensor& parameter : module.parameters()) {
    const auto is_same = [&](const at::Tensor& other) { return other.is_same(parameter); };
    if (parameter.requires_grad() && std::ranges::none_of(trainable, is_same)) {
      trainable.push_back(parameter);
    }
  }
  LOSSKIT_CHECK_VALUE(!trainable.empty(), "fit: the model has no parameter that requires grad");
  return trainable;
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
  for (const at::Tensor& tensor : tensors) {
    TORCH_INTERNAL_ASSERT(tensor.numel() <= std::ssize(values));
    auto* first = const_cast<double*>(values.data());  // only read
    tensor.detach().copy_(at::from_blob(first, tensor.sizes(), at::kDouble));
    values = values.subspan(tensor.numel());
  }
}

Snapshot::Snapshot(std::vector<at::Tensor> tensors, const std::vector<at::Tensor>& more)
    : tensors_(std::move(tensors)) {
  tensors_.insert(tensors_.end(), more.begin(), more.end());
  for (at::Tensor& tensor : tensors_) {
    tensor = tensor.detach();
    copies_.push_back(tensor.clone());
  }
}

void Snapshot::update() const {
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    copies_[i].copy_(tensors_[i]);
  }
}

void Snapshot::restore() const {
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    tensors_[i].copy_(copies_[i]);
  }
}

Modes::Modes(torch::nn::Module& module) : modes_{{&module, module.is_training()}} {
  for (const auto& child : module.modules(/*include_self=*/false)) {
    modes_.emplace_back(child.get(), child->is_training());
  }
}

void Modes::restore() const {
  for (const auto& [module, training] : modes_) {  // parents come before their children
    module->train(training);
  }
}

void Modes::train() const {
  const auto [root, was_training] = modes_.front();
  was_training ? restore() : root->train();
}

}  // namespace losskit
