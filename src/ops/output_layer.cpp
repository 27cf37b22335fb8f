#include "ops/output_layer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_assert_async.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <span>

#include "formula/names.h"
#include "losskit/formula/from_logits.h"
#include "ops/autograd.h"
#include "ops/plain_tensor.h"
#include "ops/tensor_form.h"

namespace losskit::ops {
namespace {

at::Tensor is_labels_class(const at::Tensor& labels, std::int64_t outputs) {
  // A single output stands for class 1.
  const std::int64_t end = count_classes(outputs);
  c10::DimVector shape(labels.dim(), 1);
  shape[0] = outputs;
  return labels.unsqueeze(1) ==
         at::arange(end - outputs, end, labels.options().dtype(at::kLong)).view(shape);
}

}  // namespace

at::Tensor activate(const at::Tensor& logits, Output output) {
  switch (output) {
    case Output::softmax:
      return logits.softmax(1);
    case Output::sigmoid:
      return logits.sigmoid();
    case Output::tanh:
      return logits.tanh();
    case Output::linear:
      break;
  }
  return logits;
}

at::Tensor favoured_class(const at::Tensor& logits) {
  return logits.size(1) == 1 ? (logits.squeeze(1) > 0).to(at::kLong) : logits.argmax(1);
}

at::Tensor pull_back(const at::Tensor& activations, const at::Tensor& gradient, Output output) {
  const at::Tensor& y = activations;
  // A zero gradient masks a NaN activation.
  const auto times = [](const at::Tensor& g, const at::Tensor& x) {
    return g * at::where((g == 0) & x.isnan(), 0, x);
  };
  switch (output) {
    case Output::softmax:
      return times(gradient - times(gradient, y).sum(1, /*keepdim=*/true), y);
    case Output::sigmoid:
      return times(gradient, y * (1 - y));
    case Output::tanh:
      return times(gradient, (1 + y) * (1 - y));
    case Output::linear:
      break;
  }
  return gradient;
}

bool check_labels(const at::Tensor& labels, std::int64_t outputs, std::string_view caller,
                  std::optional<std::int64_t> ignored) {
  const std::int64_t classes = count_classes(outputs);
  const at::Tensor wide = labels.scalar_type() == at::kLong ? labels : labels.to(at::kLong);
  if (!is_plain_cpu(labels) || is_transformed(labels)) {
    // vmap has no rule for asserting.
    if (!is_transformed(labels)) {
      const at::Tensor within = (wide >= 0) & (wide < classes);
      at::_assert_async((ignored ? within | (wide == *ignored) : within).all(),
                        c10::str(caller, ": a label is out of range"));
    }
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
  TORCH_CHECK_VALUE(wrong == all.end(), caller, ": the label in row ",
                    (wrong - all.begin()) / (std::ssize(all) / labels.size(0)), " is ", *wrong,
                    ", but with ", outputs, " output(s) labels must be from 0 to ", classes - 1);
  return true;
}

at::Tensor code_labels(const at::Tensor& labels, std::int64_t outputs, Output output,
                       at::ScalarType type) {
  const at::Tensor coded = is_labels_class(labels, outputs).to(type);
  return output == Output::tanh ? 2 * coded - 1 : coded;
}

formula::Spec parse_spec_for(std::string_view text, Output output, std::int64_t outputs) {
  const formula::Spec spec = formula::parse_spec(text);
  TORCH_CHECK_VALUE(output != Output::softmax || outputs >= 2,
                    "a softmax needs an output per class, but there is only one; use a sigmoid or "
                    "tanh output for two classes");
  const std::string_view name = spec.loss == nullptr ? "ce" : std::string_view(spec.loss->name);
  const bool categorical = name == "categorical_cross_entropy";
  const bool binary = name == "binary_cross_entropy";
  if (name != "ce" && !categorical && !binary) {
    TORCH_CHECK_VALUE(output == Output::softmax || spec.loss->find(formula::Form::label) == nullptr,
                      "the loss '", text,
                      "' takes class probabilities, and so needs a softmax output");
    TORCH_CHECK_VALUE(outputs >= spec.loss->fewest_outputs, "the loss '", text, "' needs ",
                      spec.loss->fewest_outputs, " or more outputs, but there is ", outputs);
    return spec;
  }
  TORCH_CHECK_VALUE(output != Output::linear, "the loss '", text,
                    "' is for classes, but a linear output is for regression");
  TORCH_CHECK_VALUE(output == Output::softmax ? !binary : !categorical, "the loss '", text,
                    "' does not suit a ", name_of(output), " output; 'ce' picks the one that does");
  return {};
}

formula::Spec cross_entropy_of_logits(Output output) {
  using formula::Form;
  static const auto& of_softmax =
      formula::find_loss(formula::SoftmaxCrossEntropy::name, Form::unlisted);
  static const auto& logistic =
      formula::find_loss(formula::LogisticCrossEntropy::name, Form::unlisted);
  return {output == Output::softmax ? &of_softmax : &logistic,
          {output == Output::tanh ? 2.0 : 1.0}};
}

Call call_from_logits(const at::Tensor& logits, const formula::Spec& spec, Output output,
                      Reduction reduction) {
  Call call{.loss = spec.loss,
            .input = logits,
            .values = spec.values,
            .reduction = reduction,
            .result_type = widened_by_autocast(logits.scalar_type(), logits.device().type()),
            .labels = LabelCoding{output, 1, output == Output::tanh ? -1.0 : 0.0}};
  if (spec.loss == nullptr) {
    const formula::Spec of_logits = cross_entropy_of_logits(output);
    call.loss = of_logits.loss;
    call.values = of_logits.values;
    call.labels = LabelCoding{};
  }
  TORCH_CHECK_VALUE(call.loss->family != formula::Family::log_mean || reduction == Reduction::mean,
                    call.loss->op_name(), " is one value for the batch, and so takes no reduction");
  call.dim = formula::has_term_per_sample(call.loss->family) ? 1 : -1;
  return call;
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): both take a call with `labels`
at::Tensor coded_targets(const Call& call) {
  const at::Tensor hot =
      is_labels_class(call.target, call.input.sym_size(1).guard_int(__FILE__, __LINE__));
  const auto options = call.input.options().dtype(call.compute_type());
  return at::where(hot, at::scalar_tensor(call.labels->on, options),
                   at::scalar_tensor(call.labels->off, options));
}

Call with_targets(Call call, const at::Tensor& targets) {
  if (call.labels->output != Output::linear) {
    // In a half type the activation would saturate, and lose its gradient, at a logit of about 4.
    at::Tensor logits = call.input.to(call.compute_type());
    if (call.weight.defined()) {
      const at::Tensor masked = (call.dim < 0 ? call.weight : call.weight.unsqueeze(1)) == 0;
      logits = at::where(masked & ~logits.isfinite(), 0, logits);
    }
    call.input = activate(logits, call.labels->output);
  }
  call.target = targets;
  call.labels.reset();
  return call;
}
// NOLINTEND(bugprone-unchecked-optional-access)

at::Tensor loss_of_logits(const at::Tensor& logits, const at::Tensor& targets,
                          const formula::Spec& spec, Output output, const at::Tensor& weight) {
  Call call = call_from_logits(logits, spec, output, Reduction::mean);
  call.weight = weight;
  const bool recodes = spec.loss == nullptr && output == Output::tanh;
  return differentiable_loss(with_targets(call, recodes ? (targets + 1) / 2 : targets));
}

}  // namespace losskit::ops
