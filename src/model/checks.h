#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>

namespace losskit {

/// Throws c10::ValueError unless the features are [N, width].
void check_width(const at::Tensor& features, std::int64_t width);

/// Throws c10::ValueError naming the first row, and column, that holds NaN or infinity.
void check_finite(const at::Tensor& rows, std::string_view name, bool allow_nan = false);

}  // namespace losskit
