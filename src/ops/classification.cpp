#include "losskit/classification.h"

#include <ATen/TensorOperators.h>
#include <ATen/TracerMode.h>
#include <ATen/ops/where.h>
#include <torch/library.h>

#include "ops/autograd.h"
#include "ops/call.h"
#include "ops/on_gpu.h"
#include "ops/output_layer.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"
#include "ops/tensor_form.h"

namespace losskit {
namespace {

constexpr std::int64_t kMostClasses = 1 << 24;  // a float counts no further

void check_operands(const at::Tensor& logits, const at::Tensor& labels) {
  TORCH_CHECK_VALUE(logits.defined() && labels.defined(),
                    "classification_loss: logits or labels is undefined");
  TORCH_CHECK_TYPE(
      logits.is_floating_point() && !labels.is_complex(),
      "classification_loss: logits must be floating point and labels real, but they are ",
      logits.scalar_type(), " and ", labels.scalar_type());
  c10::SymDimVector expected(logits.sym_sizes().begin(), logits.sym_sizes().end());
  if (!labels.is_floating_point() && logits.dim() >= 2) {
    expected.erase(expected.begin() + 1);
  }
  TORCH_CHECK_VALUE(logits.dim() >= 2 && labels.sym_sizes() == c10::SymIntArrayRef(expected),
                    "classification_loss: logits must be [N, C, ...], and labels integers [N, ...] "
                    "or probabilities [N, C, ...], but they are ",
                    logits.sym_sizes(), " and ", labels.scalar_type(), " ", labels.sym_sizes());
}

class Classification {
 public:
  Classification(const at::Tensor& logits, const at::Tensor& labels, std::string_view spec,
                 const ClassificationOptions& options, ops::Implementation run)
      : labels_(labels),
        options_(options),
        outputs_(logits.sym_size(1).guard_int(__FILE__, __LINE__)),
        classes_(ops::count_classes(outputs_)),
        run_(run) {
    check_options(logits);
    const formula::Spec parsed = ops::parse_spec_for(spec, options.output, outputs_);
    is_softmax_ce_ = parsed.loss == nullptr && options.output == Output::softmax;
    call_ = ops::call_from_logits(logits, parsed, options.output, options.reduction);
    ops::check_tensor(call_, logits, "logits");
    ops::check_tensor(call_, labels, "labels");
    if (options.weight.defined()) {
      ops::check_tensor(call_, options.weight, "weight");
    }
  }

  at::Tensor from_labels() {
    const at::Tensor counted = counted_labels();
    const bool any_ignored = counted.defined();
    at::Tensor weight = counted;
    if (options_.weight.defined()) {
      const at::Tensor places =
          any_ignored ? labels_.to(at::kLong) * counted : labels_.to(at::kLong);
      weight = options_.weight.index_select(0, places.flatten()).view_symint(labels_.sym_sizes());
      weight = any_ignored ? weight * counted : weight;
    }
    if (is_softmax_ce_ && options_.weight.defined() && options_.label_smoothing > 0) {
      return smoothed_with_class_weights(counted, weight);
    }
    return of_labels(weight, options_.label_smoothing, options_.reduction);
  }

  at::Tensor from_probabilities() {
    at::Tensor probabilities = labels_;
    at::Tensor weight;
    if (options_.weight.defined() && !is_softmax_ce_) {
      weight = outputs_ == 1
                   ? ((1 - labels_) * options_.weight[0] + labels_ * options_.weight[1]).squeeze(1)
                   : (labels_ * along_classes(options_.weight)).sum(1);
    }
    const LabelCoding coding = smoothed(options_.label_smoothing);
    if (coding.off != 0) {
      probabilities =
          coding.off + (coding.on - coding.off) * probabilities.to(call_.compute_type());
    }
    if (options_.weight.defined() && is_softmax_ce_) {
      probabilities = probabilities * along_classes(options_.weight);
    }
    return run_(ops::with_targets(with_weight(weight, options_.reduction), probabilities));
  }

 private:
  /// Checks the labels, and marks those that are not ignored. Undefined if that is all of them.
  [[nodiscard]] at::Tensor counted_labels() const {
    if (ops::has_gpu_kernels(labels_.device()) && ops::is_plain(labels_) &&
        !ops::is_transformed(labels_) && !at::tracer::impl::is_dispatch_enabled()) {
      return ops::count_labels_on_gpu(labels_, classes_, options_.ignore_index);
    }
    return ops::check_labels(labels_, outputs_, "classification_loss", options_.ignore_index)
               ? labels_.to(at::kLong) != options_.ignore_index
               : at::Tensor();
  }

  void check_options(const at::Tensor& logits) const {
    TORCH_CHECK_VALUE(options_.output != Output::linear,
                      "classification_loss: output must be softmax, sigmoid or tanh, not linear");
    TORCH_CHECK_VALUE(outputs_ >= 1 && outputs_ <= kMostClasses,
                      "classification_loss: C must be from 1 to ", kMostClasses,
                      ", but logits has shape ", logits.sym_sizes());
    TORCH_CHECK_VALUE(options_.label_smoothing >= 0 && options_.label_smoothing <= 1,
                      "classification_loss: label_smoothing must be from 0 to 1, but is ",
                      options_.label_smoothing);
    const at::Tensor& weight = options_.weight;
    TORCH_CHECK_VALUE(!weight.defined() || (weight.dim() == 1 && weight.sym_size(0) == classes_),
                      "classification_loss: weight must have one entry for each of the ", classes_,
                      " classes, but has shape ", weight.sym_sizes());
  }

  [[nodiscard]] LabelCoding smoothed(double smoothing) const {
    LabelCoding coding = *call_.labels;  // NOLINT(bugprone-unchecked-optional-access)
    const double range = coding.on - coding.off;
    coding.off += range * smoothing / static_cast<double>(classes_);
    coding.on = coding.off + range * (1 - smoothing);
    return coding;
  }

  [[nodiscard]] at::Tensor along_classes(const at::Tensor& weight) const {
    c10::DimVector shape(call_.input.dim(), 1);
    shape[1] = outputs_;
    return weight.reshape(shape);
  }

  /// `weight` has an entry per sample.
  [[nodiscard]] ops::Call with_weight(const at::Tensor& weight, Reduction reduction) const {
    ops::Call call = call_;
    call.weight = weight.defined() && call.dim < 0 ? weight.unsqueeze(1) : weight;
    call.reduction = reduction;
    return call;
  }

  [[nodiscard]] at::Tensor of_labels(const at::Tensor& weight, double smoothing,
                                     Reduction reduction) const {
    ops::Call call = with_weight(weight, reduction);
    call.target = labels_;
    call.labels = smoothed(smoothing);
    if (const formula::LossInfo* direct = call.loss->find(formula::Form::label);
        direct != nullptr && smoothing == 0) {
      call.loss = direct;
      call.labels->output = Output::linear;
    }
    // The fused kernel has nothing per element to give: neither terms nor a weight's gradient.
    const bool per_element = call.dim < 0 && (reduction == Reduction::none ||
                                              (weight.defined() && weight.requires_grad()));
    return run_(per_element ? ops::with_targets(call, ops::coded_targets(call)) : call);
  }

  /// As torch: the smoothed part weighs each class by its own weight, and the mean divides by the
  /// labels' weights.
  [[nodiscard]] at::Tensor smoothed_with_class_weights(const at::Tensor& counted,
                                                       const at::Tensor& weight) const {
    const bool mean = options_.reduction == Reduction::mean;
    const Reduction reduction = mean ? Reduction::sum : options_.reduction;
    Classification wide = *this;
    wide.call_.result_type = call_.compute_type();
    const at::Tensor spread =
        along_classes(options_.weight / classes_).expand_symint(call_.input.sym_sizes());
    const double smoothing = options_.label_smoothing;
    at::Tensor value =
        (1 - smoothing) * wide.of_labels(weight, 0, reduction) +
        smoothing * run_(ops::with_targets(wide.with_weight(counted, reduction), spread));
    if (mean) {
      const at::Tensor total = weight.sum(call_.compute_type());
      value = at::where(total == 0, 0, value / at::where(total == 0, 1, total));
    }
    return value.to(call_.result_type);
  }

  const at::Tensor& labels_;
  const ClassificationOptions& options_;
  std::int64_t outputs_;
  std::int64_t classes_;
  ops::Implementation run_;
  bool is_softmax_ce_;
  ops::Call call_;
};

// NOLINTNEXTLINE(misc-no-recursion): once, for 1-D logits
at::Tensor classify(const at::Tensor& logits, const at::Tensor& labels, std::string_view spec,
                    const ClassificationOptions& options, ops::Implementation run) {
  if (logits.defined() && labels.defined() && logits.dim() == 1) {
    // One logit for each sample, as in binary_cross_entropy_with_logits; or else a single sample.
    const bool is_batch = options.output != Output::softmax && labels.dim() == 1;
    const std::int64_t added = is_batch ? 1 : 0;
    if (is_batch || labels.dim() == (labels.is_floating_point() ? 1 : 0)) {
      const bool as_they_are = is_batch && !labels.is_floating_point();
      const at::Tensor value =
          classify(logits.unsqueeze(added), as_they_are ? labels : labels.unsqueeze(added), spec,
                   options, run);
      return value.dim() > added ? value.squeeze(added) : value;
    }
  }
  check_operands(logits, labels);
  Classification classification(logits, labels, spec, options, run);
  return labels.is_floating_point() ? classification.from_probabilities()
                                    : classification.from_labels();
}

template <ops::Implementation kRun>
at::Tensor classification_op(const at::Tensor& logits, const at::Tensor& labels,
                             std::string_view loss, std::string_view output,
                             std::string_view reduction, const std::optional<at::Tensor>& weight,
                             std::int64_t ignore_index, double label_smoothing) {
  return classify(logits, labels, loss,
                  {.output = parse_name<Output>(output, "output"),
                   .reduction = parse_name<Reduction>(reduction, "reduction"),
                   .weight = weight.value_or(at::Tensor()),
                   .ignore_index = ignore_index,
                   .label_smoothing = label_smoothing},
                  kRun);
}

}  // namespace

at::Tensor classification_loss(const at::Tensor& logits, const at::Tensor& labels,
                               std::string_view spec, const ClassificationOptions& options) {
  return classify(logits, labels, spec, options, ops::differentiable_loss);
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def(
      "classification_loss(Tensor logits, Tensor labels, str loss=\"ce\", *, "
      "str output=\"softmax\", str reduction=\"mean\", Tensor? weight=None, "
      "int ignore_index=-100, float label_smoothing=0.) -> Tensor",
      {at::Tag::pt2_compliant_tag});
  library.impl("classification_loss", c10::DispatchKey::CompositeImplicitAutograd,
               classification_op<ops::differentiable_loss>);
  library.impl("classification_loss", c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
               classification_op<ops::tensor_form_loss>);
}

}  // namespace losskit
