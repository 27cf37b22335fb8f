#include "ops/output_layer.h"

#include <ATen/TensorOperators.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/_assert_async.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/where.h>

#include "formula/names.h"
#include "ops/loss_ops.h"

namespace losskit::ops {
namespace {

at::Tensor cross_entropy_terms(const at::Tensor& logits, const at::Tensor& targets, Output output) {
  if (output == Output::softmax) {
    // A class that is not the label adds nothing, even with a logit of -∞.
    return -at::where(targets == 0, 0, logits.log_softmax(1)).sum(1);
  }
  // (1 + tanh z)/2 is the sigmoid of 2z.
  const at::Tensor signed_scale = output == Output::tanh ? 2 * targets : 2 * targets - 1;
  return -at::log_sigmoid(logits * signed_scale);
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

void check_labels(const at::Tensor& labels, std::int64_t outputs, std::string_view caller) {
  const std::int64_t classes = count_classes(outputs);
  const at::Tensor wide = labels.to(at::kLong);
  const at::Tensor outside = (wide < 0) | (wide >= classes);
  if (!labels.is_cpu() || at::isTensorSubclassLike(labels)) {
    at::_assert_async(outside.any().logical_not(), c10::str(caller, ": a label is out of range"));
  } else if (outside.any().item<bool>()) {
    const auto row = outside.nonzero()[0].item<std::int64_t>();
    C10_THROW_ERROR(ValueError, c10::str(caller, ": the label in row ", row, " is ",
                                         wide[row].item<std::int64_t>(), ", but with ", outputs,
                                         " output(s) labels must be from 0 to ", classes - 1));
  }
}

at::Tensor code_labels(const at::Tensor& labels, std::int64_t outputs, Output output,
                       at::ScalarType type) {
  // A single output stands for class 1.
  const std::int64_t end = count_classes(outputs);
  const at::Tensor classes = at::arange(end - outputs, end, labels.options().dtype(at::kLong));
  const at::Tensor one_hot = (labels.unsqueeze(1) == classes).to(type);
  return output == Output::tanh ? 2 * one_hot - 1 : one_hot;
}

formula::Spec parse_spec_for(std::string_view text, Output output, std::int64_t outputs) {
  const formula::Spec spec = formula::parse_spec(text);
  TORCH_CHECK_VALUE(output != Output::softmax || outputs >= 2,
                    "a softmax needs an output per class, but there is only one; use a sigmoid or "
                    "tanh output for two classes");
  const std::string_view name = spec.loss == nullptr ? "ce" : spec.loss->name;
  const bool categorical = name == "categorical_cross_entropy";
  const bool binary = name == "binary_cross_entropy";
  if (name != "ce" && !categorical && !binary) {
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

at::Tensor loss_of_logits(const at::Tensor& logits, const at::Tensor& targets,
                          const formula::Spec& spec, Output output, Reduction reduction) {
  if (spec.loss != nullptr) {
    return call_spec(spec, activate(logits, output), targets, {.reduction = reduction});
  }
  at::Tensor terms = cross_entropy_terms(logits, targets, output);
  if (reduction == Reduction::none) {
    return terms;
  }
  const c10::SymInt count = reduction == Reduction::mean ? terms.sym_numel() : terms.sym_size(0);
  return reduction == Reduction::sum ? terms.sum() : terms.sum() / count.max(1);
}

}  // namespace losskit::ops
