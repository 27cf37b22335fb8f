#include "model/checks.h"

#include "formula/message.h"

namespace losskit {

void check_width(const at::Tensor& features, std::int64_t width) {
  LOSSKIT_CHECK_VALUE(features.dim() == 2 && features.size(1) == width,
                      "the model takes features of shape [N, {}], but got {}", width,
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
  LOSSKIT_THROW_VALUE("{} has {} in row {}{} (counting from 0)", name,
                      flat[row][column].isnan().item<bool>() ? "NaN" : "an infinity", row,
                      rows.dim() > 1 ? formatted(", column {}", column) : "");
}

}  // namespace losskit
