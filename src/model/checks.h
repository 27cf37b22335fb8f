#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

namespace losskit {

/// Throws c10::ValueError naming the first row, and column, that holds NaN or infinity.
void check_finite(const at::Tensor& rows, std::string_view name);

}  // namespace losskit
