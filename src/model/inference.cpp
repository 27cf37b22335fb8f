#include "model/inference.h"

#include <ATen/TensorOperators.h>
#include <ATen/TracerMode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/log_sigmoid.h>

#include <algorithm>

#include "formula/message.h"
#include "model/checks.h"
#include "model/encoding.h"
#include "model/layers.h"
#include "model/matrix.h"
#include "ops/plain_tensor.h"

namespace losskit {
namespace {

/// Empty unless the kernels can read the parameters in place, and would be faster than BLAS.
std::optional<Layers> layers_of(const MlpImpl& model) {
  const auto is_dense = [](const at::Tensor& tensor, at::ScalarType type, at::IntArrayRef shape) {
    return tensor.scalar_type() == type && tensor.is_contiguous() && tensor.sizes() == shape;
  };
  std::int64_t inputs = model.feature_mean.numel();
  std::int64_t parameters = 0;
  Layers layers{model.options().activation};
  for (std::size_t layer = 0; layer < model.weights.size(); ++layer) {
    const at::Tensor& weights = model.weights[layer];
    const at::Tensor& biases = model.biases[layer];
    const std::int64_t outputs = biases.numel();
    if (!is_dense(weights, at::kFloat, {outputs, inputs}) ||
        !is_dense(biases, at::kFloat, outputs)) {
      return {};
    }
    layers.add(inputs, outputs, weights.const_data_ptr<float>(), biases.const_data_ptr<float>());
    parameters += weights.numel();
    inputs = outputs;
  }
  const std::int64_t width = layers.all.front().inputs;
  const bool suits = parameters <= cpu::kMostCachedParameters &&
                     is_dense(model.feature_mean, at::kDouble, width) &&
                     is_dense(model.feature_scale, at::kDouble, width);
  return suits ? std::optional(std::move(layers)) : std::nullopt;
}

}  // namespace

bool is_plain_inference(const MlpImpl& model, const at::Tensor& features) {
  const auto is_unwatched = [](const at::Tensor& tensor) {
    return ops::is_plain_cpu(tensor) && !(tensor.requires_grad() && at::GradMode::is_enabled()) &&
           !tensor._fw_grad(0).defined();
  };
  return is_unwatched(features) && !features.is_complex() && is_unwatched(model.feature_mean) &&
         is_unwatched(model.feature_scale) && std::ranges::all_of(model.weights, is_unwatched) &&
         std::ranges::all_of(model.biases, is_unwatched) &&
         !at::tracer::impl::is_dispatch_enabled() &&
         c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU);
}

at::Tensor infer_logits(const MlpImpl& model, const at::Tensor& features) {
  const MlpOptions& options = model.options();
  check_width(features, options.features);
  const Encoding encoding(options.features, options.categories);
  const std::optional<Layers> layers = layers_of(model);
  const std::int64_t count = features.size(0);
  const at::Tensor logits =
      at::empty({count, model.biases.back().numel()}, model.biases.back().scalar_type());

  // Whatever needs a temporary takes some rows at a time.
  constexpr std::int64_t kInputsAtOnce = 1 << 20;
  constexpr std::int64_t kRowsThroughBlas = 2048;
  const std::int64_t step =
      layers ? std::max(kInputsAtOnce / encoding.inputs(), cpu::kTileRows) : kRowsThroughBlas;
  bool is_suspect = !layers;
  for (std::int64_t first = 0; first < count; first += step) {
    const at::Tensor inputs =
        encoding.apply(count <= step ? features : features.slice(0, first, first + step), first);
    if (!layers) {
      logits.slice(0, first, first + step).copy_(model.apply_layers(model.scale_inputs(inputs)));
      continue;
    }
    const at::Tensor matrix = as_matrix(inputs);
    LOSSKIT_CHECK(matrix.size(1) == layers->all.front().inputs,
                  "Mlp: its first layer no longer fits its features");
    const cpu::NonFinite found =
        layers->predict({view_of(matrix), nullptr, model.feature_mean.const_data_ptr<double>(),
                         model.feature_scale.const_data_ptr<double>()},
                        matrix.size(0), logits.data_ptr<float>() + first * logits.size(1));
    is_suspect = is_suspect || found.infinity || (found.nan && !options.fill_missing);
  }
  if (is_suspect) {
    check_finite(features, "features", options.fill_missing);
  }
  return logits;
}

at::Tensor outputs_of(const MlpImpl& model, at::Tensor logits) {
  const Output output = model.options().output;
  if (output == Output::linear) {
    return (logits * model.target_scale + model.target_mean).to(logits.scalar_type());
  }
  if (output == Output::softmax) {
    return logits.softmax(1);
  }
  // Sigmoid and tanh outputs are each a class's own probability, and are normalised to sum to 1.
  if (output == Output::tanh) {
    logits = 2 * logits;
  }
  return logits.size(1) == 1 ? at::cat({-logits, logits}, 1).sigmoid()
                             : at::log_sigmoid(logits).softmax(1);
}

}  // namespace losskit
