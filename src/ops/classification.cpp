#include "losskit/classification.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <torch/library.h>

#include "formula/message.h"
#include "ops/autograd.h"
#include "ops/call.h"
#include "ops/check_labels.h"
#include "ops/evaluate_op.h"
#include "ops/output_layer.h"
#include "ops/registration.h"
#include "ops/tensor/tensor_form.h"
#include "ops/tracing.h"

namespace losskit {
namespace {

constexpr std::int64_t kMostClasses = 1 << 24;  // a float counts no further

void check_operands(const at::Tensor& logits, const at::Tensor& labels) {
  LOSSKIT_CHECK_VALUE(logits.defined() && labels.defined(),
                      "classification_loss: logits or labels is undefined");
  LOSSKIT_CHECK_TYPE(
      logits.is_floating_point() && !labels.is_complex(),
      "classification_loss: logits must be floating point and labels real, but they are {} and {}",
      logits.scalar_type(), labels.scalar_type());
  c10::SymDimVector per_sample(logits.sym_sizes().begin(), logits.sym_sizes().end());
  if (logits.dim() >= 2) {
    per_sample.erase(per_sample.begin() + 1);
  }
  const bool fits =
      labels.dim() == logits.dim()
          ? labels.sym_sizes() == logits.sym_sizes()
          : !labels.is_floating_point() && labels.sym_sizes() == c10::SymIntArrayRef(per_sample);
  LOSSKIT_CHECK_VALUE(logits.dim() >= 2 && fits,
                      "classification_loss: logits must be [N, C, ...], and labels integers [N, "
                      "...] or probabilities [N, C, ...], but they are {} and {} {}",
                      logits.sym_sizes(), labels.scalar_type(), labels.sym_sizes());
}

/// Either may be undefined, and is then 1.
at::Tensor product(const at::Tensor& a, const at::Tensor& b) {
  return a.defined() && b.defined() ? a * b : a.defined() ? a : b;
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
    is_softmax_ce_ = parsed.loss->is_cross_entropy && options.output == Output::softmax;
    const bool one_hot = labels.dim() < logits.dim() && options.label_smoothing == 0;
    call_ = ops::call_from_logits(logits, ops::form_for_logits(parsed, options.output, one_hot),
                                  options.output, options.reduction);
    ops::check_tensor(call_, logits, "logits");
    ops::check_tensor(call_, labels, "labels");
    if (options.weight.defined()) {
      ops::check_tensor(call_, options.weight, "weight");
    }
  }

  at::Tensor from_labels() {
    if (const std::optional<ops::Call> call = ignoring_by_itself()) {
      return run_(*call);
    }
    const at::Tensor counted = ops::counted_labels(labels_, outputs_, options_.ignore_index);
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
    auto [probabilities, counted] =
        ops::counted_probabilities(labels_, options_.ignore_index, call_.compute_type());
    const ColumnsAndRows weights = weigh(probabilities);
    const LabelCoding coding = smoothed(options_.label_smoothing);
    if (coding.off != 0) {
      probabilities =
          coding.off + (coding.on - coding.off) * probabilities.to(call_.compute_type());
    }
    return call_.dim < 0 ? of_elements(probabilities, counted, weights)
                         : of_samples(probabilities, counted, weights);
  }

 private:
  /// Where the class weights go. At most one is defined.
  struct ColumnsAndRows {
    at::Tensor columns{};  // [1, C, 1, ...]
    at::Tensor rows{};     // [N, ...]
  };

  /// Tensor ops can check and ignore labels in fewer steps than it takes to make a weight of them.
  [[nodiscard]] std::optional<ops::Call> ignoring_by_itself() const {
    ops::Call call = call_;
    call.target = labels_;
    if (options_.weight.defined() || is_per_element(options_.reduction, {}) ||
        labels_.scalar_type() != at::kLong || ops::takes_kernels(call) || !ops::is_eager(call)) {
      return std::nullopt;
    }
    call.labels = smoothed(options_.label_smoothing);
    call.ignored_label = options_.ignore_index;
    return call;
  }

  /// A call with labels has nothing per element to give: neither terms nor a weight's gradient.
  [[nodiscard]] bool is_per_element(Reduction reduction, const at::Tensor& weight) const {
    return call_.dim < 0 &&
           (reduction == Reduction::none || (weight.defined() && weight.requires_grad()));
  }

  [[nodiscard]] ColumnsAndRows weigh(const at::Tensor& probabilities) const {
    if (!options_.weight.defined()) {
      return {};
    }
    const at::Tensor weight = options_.weight.to(call_.compute_type());
    if (outputs_ == 1) {
      return {.rows = weight[0].lerp(weight[1], probabilities.to(weight.scalar_type())).squeeze(1)};
    }
    const bool sums_columns = call_.dim < 0 || call_.loss->form == formula::Form::norm ||
                              call_.loss->family == formula::Family::squared_norm ||
                              call_.loss->family == formula::Family::log_mean;
    if (is_softmax_ce_ || (options_.output != Output::softmax && sums_columns)) {
      return {.columns = along_classes(weight)};
    }
    // The mean weight of a sample's labels, or of all classes if it has none.
    const at::Tensor mass = probabilities.sum(1, /*keepdim=*/false, weight.scalar_type());
    const at::Tensor of_labels = (probabilities * along_classes(weight)).sum(1);
    return {.rows = at::where(mass == 0, weight.mean(), of_labels / at::where(mass == 0, 1, mass))};
  }

  [[nodiscard]] at::Tensor of_elements(const at::Tensor& targets, const at::Tensor& counted,
                                       const ColumnsAndRows& weights) const {
    ops::Call call = with_weight(weights.rows, options_.reduction);
    call.weight = product(product(call.weight, weights.columns), counted);
    if (weights.columns.defined() && call.reduction == Reduction::mean) {
      // As in torch, the mean divides by the number of terms, and not by their weights.
      call.reduction = Reduction::sum;
      call.weight = counted.defined() ? call.weight / counted.sum().clamp_min(1)
                                      : call.weight / call.input.sym_numel().max(1);
    }
    return run_(ops::with_targets(call, targets));
  }

  [[nodiscard]] at::Tensor of_samples(const at::Tensor& targets, at::Tensor counted,
                                      const ColumnsAndRows& weights) const {
    ops::Call call = with_weight(
        product(weights.rows, counted.defined() ? counted.any(1) : counted), options_.reduction);
    if (call.loss->takes_logits) {
      return run_(ops::with_targets(call, product(product(targets, counted), weights.columns)));
    }
    if (weights.columns.defined()) {
      counted = product(counted, weights.columns != 0);
    }
    if (!counted.defined()) {
      return run_(ops::with_targets(call, targets));
    }
    // An entry that does not count becomes a perfect fit, whatever its logit is.
    if (options_.output != Output::softmax) {
      call.input = at::where(counted, call.input, 0);
    }
    const double off = call.labels->off;
    call = ops::with_targets(call, targets);
    // A column's weight multiplies its squared residual.
    const at::Tensor root = weights.columns.defined()
                                ? at::where(weights.columns == 0, 1, weights.columns).sqrt()
                                : at::Tensor();
    call.input = product(at::where(counted, call.input, off), root);
    call.target = product(at::where(counted, call.target, off), root);
    return run_(call);
  }

  void check_options(const at::Tensor& logits) const {
    LOSSKIT_CHECK_VALUE(options_.output != Output::linear,
                        "classification_loss: output must be softmax, sigmoid or tanh, not linear");
    LOSSKIT_CHECK_VALUE(outputs_ >= 1 && outputs_ <= kMostClasses,
                        "classification_loss: C must be from 1 to {}, but logits has shape {}",
                        kMostClasses, logits.sym_sizes());
    LOSSKIT_CHECK_VALUE(options_.label_smoothing >= 0 && options_.label_smoothing <= 1,
                        "classification_loss: label_smoothing must be from 0 to 1, but is {}",
                        options_.label_smoothing);
    const at::Tensor& weight = options_.weight;
    LOSSKIT_CHECK_VALUE(!weight.defined() || (weight.dim() == 1 && weight.sym_size(0) == classes_),
                        "classification_loss: weight must have one entry for each of the {} "
                        "classes, but has shape {}",
                        classes_, weight.sym_sizes());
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
    return run_(is_per_element(reduction, weight)
                    ? ops::with_targets(call, ops::coded_targets(call))
                    : call);
  }

  /// As torch: the smoothed part weighs each class by its own weight, and the mean divides by the
  /// labels' weights.
  [[nodiscard]] at::Tensor smoothed_with_class_weights(const at::Tensor& counted,
                                                       const at::Tensor& weight) const {
    const bool mean = options_.reduction == Reduction::mean;
    const Reduction reduction = mean ? Reduction::sum : options_.reduction;
    Classification wide = *this;
    // Widened once, so that the two parts' gradients are added before they are rounded.
    wide.call_.input = call_.input.to(call_.compute_type());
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
    if (is_batch || labels.dim() == 1 || (labels.dim() == 0 && !labels.is_floating_point())) {
      const bool as_they_are = is_batch && !labels.is_floating_point();
      const at::Tensor value =
          classify(logits.unsqueeze(added), as_they_are ? labels : labels.unsqueeze(added), spec,
                   options, run);
      return value.dim() > added ? value.squeeze(added) : value;
    }
  }
  check_operands(logits, labels);
  Classification classification(logits, labels, spec, options, run);
  return labels.dim() == logits.dim() ? classification.from_probabilities()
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
