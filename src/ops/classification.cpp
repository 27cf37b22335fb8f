#include "losskit/classification.h"

#include <torch/library.h>

#include "ops/call.h"
#include "ops/output_layer.h"
#include "ops/registration.h"

namespace losskit {
namespace {

at::Tensor classification_op(const at::Tensor& logits, const at::Tensor& labels,
                             std::string_view loss, std::string_view output,
                             std::string_view reduction) {
  return classification_loss(logits, labels, loss,
                             {.output = parse_name<Output>(output, "output"),
                              .reduction = parse_name<Reduction>(reduction, "reduction")});
}

}  // namespace

at::Tensor classification_loss(const at::Tensor& logits, const at::Tensor& labels,
                               std::string_view spec, const ClassificationOptions& options) {
  TORCH_CHECK_VALUE(
      logits.dim() == 2 && labels.dim() == 1 && logits.sym_size(0) == labels.sym_size(0),
      "classification_loss: logits must be [N, C] and labels [N], but they are ",
      logits.sym_sizes(), " and ", labels.sym_sizes());
  TORCH_CHECK_TYPE(logits.is_floating_point() && c10::isIntegralType(labels.scalar_type(), true),
                   "classification_loss: logits must be floating point and labels integers, but "
                   "they are ",
                   logits.scalar_type(), " and ", labels.scalar_type());
  TORCH_CHECK_VALUE(options.output != Output::linear,
                    "classification_loss: output must be softmax, sigmoid or tanh, not linear");
  const std::int64_t outputs = logits.sym_size(1).guard_int(__FILE__, __LINE__);
  const formula::Spec parsed = ops::parse_spec_for(spec, options.output, outputs);
  ops::check_labels(labels, outputs, "classification_loss");
  // In a half type the activation would saturate, and lose its gradient, at a logit of about 4.
  const at::ScalarType wide = c10::promoteTypes(logits.scalar_type(), at::kFloat);
  const at::Tensor targets = ops::code_labels(labels, outputs, options.output, wide);
  return ops::loss_of_logits(logits.to(wide), targets, parsed, options.output, options.reduction)
      .to(ops::widened_by_autocast(logits.scalar_type(), logits.device().type()));
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def(
      "classification_loss(Tensor logits, Tensor labels, str loss=\"ce\", *, "
      "str output=\"softmax\", str reduction=\"mean\") -> Tensor",
      classification_op);
}

}  // namespace losskit
