#include "model/checks.h"

namespace losskit {

void check_width(const at::Tensor& features, std::int64_t width) {
  TORCH_CHECK_VALUE(features.dim() == 2 && features.size(1) == width,
                    "the model takes features of shape [N, ", width, "], but got ",
                    features.sizes());
}

void check_finite(const at::Tensor& rows, std::string_view name, bool allow_nan) {
  // The sum needs no temporary. It may overflow by itself, so the search has the last word.
  if (!rows.is_floating_point() || rows.is_meta() ||
      std::isfinite((allow_nan ? rows.detach().nansum() : rows.detach().sum()).item<double>())) {
    return;
  }
  const at::Tensor flat = rows.detach().reshape({rows.size(0), -1});
  const at::Tensor bad = allow_nan ? flat.isinf() : flat.isfinite().logical_not();
  if (!bad.any().item<bool>()) {
    return;
  }
  const auto first = bad.to(at::kByte).argmax().item<std::int64_t>();
  const std::int64_t row = first / flat.size(1);
  const std::int64_t column = first % flat.size(1);
  C10_THROW_ERROR(
      ValueError,
      c10::str(name, " has ", flat[row][column].isnan().item<bool>() ? "NaN" : "an infinity",
               " in row ", row, rows.dim() > 1 ? c10::str(", column ", column) : "",
               " (counting from 0)"));
}

}  // namespace losskit
