#include "train/data.h"

#include "model/checks.h"
#include "ops/check_labels.h"
#include "ops/output_layer.h"

namespace losskit::train {

void check_rows(const at::Tensor& features, const at::Tensor& targets, const std::string& prefix,
                bool allow_missing) {
  TORCH_CHECK_VALUE(features.defined() && targets.defined(), prefix, "features and ", prefix,
                    "targets must both be given");
  TORCH_CHECK_VALUE(features.dim() >= 2 && targets.dim() >= 1, prefix,
                    "features must be [N, features] and ", prefix,
                    "targets [N] or [N, outputs], but they are ", features.sizes(), " and ",
                    targets.sizes());
  TORCH_CHECK_VALUE(features.size(0) == targets.size(0), prefix, "features has ", features.size(0),
                    " rows but ", prefix, "targets has ", targets.size(0));
  TORCH_CHECK_VALUE(features.numel() > 0, prefix, "features is empty: its shape is ",
                    features.sizes());
  TORCH_CHECK_TYPE(!features.is_complex() && !targets.is_complex(), prefix, "features and ", prefix,
                   "targets must be real");
  check_finite(features, prefix + "features", allow_missing);
  check_finite(targets, prefix + "targets");
}

at::Tensor as_labels(const at::Tensor& targets, const std::string& name) {
  TORCH_CHECK_VALUE(targets.numel() == targets.size(0), name,
                    " must hold one class index per row, but has shape ", targets.sizes());
  const at::Tensor flat = targets.detach().reshape(-1).cpu();
  at::Tensor labels = flat.to(at::kLong).contiguous();
  const at::Tensor wrong = labels.ne(flat).logical_or(labels.lt(0)).nonzero();
  if (wrong.size(0) > 0) {
    const auto row = wrong[0].item<std::int64_t>();
    C10_THROW_ERROR(ValueError,
                    c10::str(name, " must be class indices 0, 1, ..., but row ", row, " has ",
                             flat[row].item<double>(), "; for regression, use a linear output"));
  }
  return labels;
}

void check_several_classes(const at::Tensor& labels) {
  const auto lowest = labels.min().item<std::int64_t>();
  TORCH_CHECK_VALUE(lowest != labels.max().item<std::int64_t>(),
                    "targets has a single class (every label is ", lowest,
                    "); classification needs at least two");
}

at::Tensor as_targets(const at::Tensor& targets, Output output, std::int64_t outputs,
                      const std::string& name) {
  if (output != Output::linear) {
    at::Tensor labels = as_labels(targets, name);
    ops::check_labels(labels, outputs, name);
    return labels;
  }
  at::Tensor columns = targets.dim() == 1 ? targets.detach().unsqueeze(1) : targets.detach();
  TORCH_CHECK_VALUE(columns.dim() == 2 && columns.size(1) == outputs, name, " has shape ",
                    targets.sizes(), " but the model has ", outputs, " output(s)");
  return columns;
}

at::Tensor as_matrix(const at::Tensor& tensor) {
  const bool fits_float = tensor.is_floating_point() && tensor.scalar_type() != at::kDouble;
  return tensor.detach()
      .to(at::kCPU, fits_float ? at::kFloat : at::kDouble)
      .resolve_neg()
      .contiguous();
}

MatrixView view_of(const at::Tensor& matrix) {
  return {matrix.const_data_ptr(), matrix.scalar_type() == at::kDouble, matrix.size(1)};
}

std::span<const std::int64_t> span_of(const at::Tensor& indices) {
  if (!indices.defined()) {
    return {};
  }
  return {indices.const_data_ptr<std::int64_t>(), static_cast<std::size_t>(indices.numel())};
}

}  // namespace losskit::train
