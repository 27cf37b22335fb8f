#include "losskit/mlp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <limits>

#include "formula/message.h"
#include "formula/names.h"
#include "model/architecture.h"
#include "model/checks.h"
#include "model/encoding.h"
#include "model/inference.h"
#include "ops/output_layer.h"

namespace losskit {
namespace {

void complete_names(std::vector<std::string>& names, std::int64_t count, const char* prefix,
                    const char* option) {
  if (names.empty()) {
    for (std::int64_t i = 0; i < count; ++i) {
      names.push_back(prefix + std::to_string(i));
    }
  }
  LOSSKIT_CHECK_VALUE(std::ssize(names) == count, "Mlp: {} has {} entries, but the model needs {}",
                      option, names.size(), count);
}

at::Tensor activate_hidden(const at::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::tanh:
      return x.tanh();
    case Activation::sigmoid:
      return x.sigmoid();
    case Activation::relu:
      return x.relu();
    case Activation::gelu:
      break;
  }
  return at::gelu(x);
}

}  // namespace

MlpImpl::MlpImpl(MlpOptions options) : options_(std::move(options)) { MlpImpl::reset(); }

void MlpImpl::reset() {
  const std::int64_t width = Encoding(options_.features, options_.categories).inputs();
  const Architecture architecture(width, options_.hidden, options_.outputs, options_.activation,
                                  options_.output);
  complete_names(options_.feature_names, options_.features, "x", "feature_names");
  complete_names(options_.class_names, is_classifier() ? ops::count_classes(options_.outputs) : 0,
                 "", "class_names");
  if (!options_.seed) {
    options_.seed =
        at::randint(std::numeric_limits<std::int64_t>::max(), {}, at::kLong).item<std::int64_t>();
  }
  Random random(*options_.seed);
  const at::Tensor initial =
      at::tensor(initial_parameters(architecture, options_.initialization, random), at::kDouble);

  weights.clear();
  biases.clear();
  std::int64_t used = 0;
  const auto take = [&](std::int64_t count) {
    used += count;
    return initial.slice(0, used - count, used);
  };
  for (std::size_t layer = 0; layer < architecture.layers(); ++layer) {
    const std::int64_t inputs = architecture.widths[layer];
    const std::int64_t outputs = architecture.widths[layer + 1];
    weights.push_back(
        register_parameter(formatted("weight{}", layer),
                           take(outputs * inputs).view({outputs, inputs}).to(at::kFloat)));
    biases.push_back(register_parameter(formatted("bias{}", layer), take(outputs).to(at::kFloat)));
  }

  // In float64, so that a column such as a timestamp keeps its digits.
  feature_mean = register_buffer("feature_mean", at::zeros(width, at::kDouble));
  feature_scale = register_buffer("feature_scale", at::ones(width, at::kDouble));
  target_mean = register_buffer("target_mean", at::zeros(options_.outputs, at::kDouble));
  target_scale = register_buffer("target_scale", at::ones(options_.outputs, at::kDouble));
  has_scaling = register_buffer("has_scaling", at::zeros({}, at::kBool));
}

at::Tensor MlpImpl::standardize(const at::Tensor& features) const {
  check_width(features, options_.features);
  check_finite(features, "features", options_.fill_missing);
  return scale_inputs(Encoding(options_.features, options_.categories).apply(features));
}

at::Tensor MlpImpl::scale_inputs(const at::Tensor& inputs) const {
  const at::Tensor scaled = (inputs.to(at::kDouble) - feature_mean) / feature_scale;
  return (options_.fill_missing ? scaled.nan_to_num(0) : scaled).to(weights.front().scalar_type());
}

at::Tensor MlpImpl::apply_layers(at::Tensor standardized) const {
  for (std::size_t layer = 0; layer + 1 < weights.size(); ++layer) {
    standardized = activate_hidden(at::linear(standardized, weights[layer], biases[layer]),
                                   options_.activation);
  }
  return at::linear(standardized, weights.back(), biases.back());
}

at::Tensor MlpImpl::logits(const at::Tensor& features) const {
  return is_plain_inference(*this, features) ? infer_logits(*this, features)
                                             : apply_layers(standardize(features));
}

at::Tensor MlpImpl::forward(const at::Tensor& features) const {
  const at::Tensor last = logits(features);
  return outputs_of(*this, last.to(c10::promoteTypes(features.scalar_type(), last.scalar_type())));
}

at::Tensor MlpImpl::predict(const at::Tensor& features) const {
  if (!is_classifier()) {
    return forward(features);
  }
  const c10::AutoGradMode no_grad(false);
  return ops::favoured_class(logits(features));
}

void MlpImpl::to(at::Device device, at::ScalarType type, bool non_blocking) {
  Module::to(device, non_blocking);
  to(type, non_blocking);
}

void MlpImpl::to(at::ScalarType type, bool non_blocking) {
  const std::array kept{feature_mean, feature_scale, target_mean, target_scale, has_scaling};
  std::array<at::Tensor, kept.size()> data;
  std::ranges::transform(kept, data.begin(), &at::Tensor::detach);
  Module::to(type, non_blocking);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    kept[i].set_data(data[i]);
  }
}

void MlpImpl::pretty_print(std::ostream& stream) const {
  stream << "losskit::Mlp(features=" << options_.features
         << ", hidden=" << at::IntArrayRef(options_.hidden) << ", outputs=" << options_.outputs
         << ", activation=" << name_of(options_.activation)
         << ", output=" << name_of(options_.output) << ")";
}

}  // namespace losskit
