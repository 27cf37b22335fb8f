#include "ops/output_layer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/where.h>

#include "formula/message.h"
#include "formula/names.h"
#include "losskit/formula/cross_entropy.h"
#include "ops/autograd.h"
#include "ops/tracing.h"

namespace losskit::ops {
namespace {

using formula::Form;

at::Tensor is_labels_class(const at::Tensor& labels, std::int64_t outputs) {
  // A single output stands for class 1.
  const std::int64_t end = count_classes(outputs);
  c10::DimVector shape(labels.dim(), 1);
  shape[0] = outputs;
  return labels.unsqueeze(1) == count_from(end - outputs, outputs, labels, at::kLong).view(shape);
}

}  // namespace

at::Tensor count_from(std::int64_t first, const c10::SymInt& count, const at::Tensor& like,
                      at::ScalarType type) {
  const at::TensorOptions options = like.options().dtype(type);
  return is_subclass(like) ? like.new_ones_symint(count, options).cumsum(0).add(first - 1)
                           : at::arange(first, count + first, options);
}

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

at::Tensor code_labels(const at::Tensor& labels, std::int64_t outputs, Output output,
                       at::ScalarType type) {
  const at::Tensor coded = is_labels_class(labels, outputs).to(type);
  return output == Output::tanh ? 2 * coded - 1 : coded;
}

formula::Spec parse_spec_for(std::string_view text, Output output, std::int64_t outputs) {
  const formula::Spec spec = formula::parse_spec(text);
  LOSSKIT_CHECK_VALUE(spec.output.value_or(output) == output,
                      "the loss '{}' names another output than {}, which is the one in use", text,
                      name_of(output));
  LOSSKIT_CHECK_VALUE(output != Output::softmax || outputs >= 2,
                      "a softmax needs an output per class, but there is only one; use a sigmoid "
                      "or tanh output for two classes");
  const formula::LossInfo& loss = *spec.loss;
  if (!loss.is_cross_entropy) {
    LOSSKIT_CHECK_VALUE(output == Output::softmax || loss.find(Form::label) == nullptr,
                        "the loss '{}' takes class probabilities, and so needs a softmax output",
                        text);
    LOSSKIT_CHECK_VALUE(outputs >= loss.fewest_outputs,
                        "the loss '{}' needs {} or more outputs, but there is {}", text,
                        loss.fewest_outputs, outputs);
    return spec;
  }
  LOSSKIT_CHECK_VALUE(output != Output::linear,
                      "the loss '{}' is for classes, but a linear output is for regression", text);
  LOSSKIT_CHECK_VALUE(
      loss.takes_logits || formula::has_term_per_sample(loss.family) == (output == Output::softmax),
      "the loss '{}' does not suit a {} output; 'ce' picks the one that does", text,
      name_of(output));
  static const formula::LossInfo& of_logits = formula::find_loss(formula::CrossEntropy::name);
  return {&of_logits};
}

formula::Spec form_for_logits(const formula::Spec& spec, Output output, bool one_hot) {
  if (const auto* logistic = spec.loss->find(Form::logistic);
      logistic != nullptr && output != Output::softmax) {
    return {logistic, {output == Output::tanh ? 2.0 : 1.0}};
  }
  const formula::LossInfo* direct = spec.loss->find(one_hot ? Form::label : Form::logits);
  return direct != nullptr ? formula::Spec{direct, spec.values} : spec;
}

Call call_from_logits(const at::Tensor& logits, const formula::Spec& spec, Output output,
                      Reduction reduction) {
  Call call{.loss = spec.loss,
            .input = logits,
            .values = spec.values,
            .reduction = reduction,
            .result_type = widened_by_autocast(logits.scalar_type(), logits.device().type()),
            .labels = spec.loss->takes_logits
                          ? LabelCoding{}
                          : LabelCoding{output, 1, output == Output::tanh ? -1.0 : 0.0}};
  LOSSKIT_CHECK_VALUE(
      call.loss->family != formula::Family::log_mean || reduction == Reduction::mean,
      "{} is one value for the batch, and so takes no reduction", call.loss->op_name());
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
  const bool recodes = spec.loss->takes_logits && output == Output::tanh;
  return differentiable_loss(with_targets(call, recodes ? (targets + 1) / 2 : targets));
}

}  // namespace losskit::ops
