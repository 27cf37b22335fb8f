#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/architecture.h"
#include "select/resident/launch.h"

namespace losskit::select::resident {

/// Nothing if the network has too many layers, or needs more shared memory than this.
std::optional<ChipLayout> lay_out(const Architecture& architecture, std::size_t most_bytes);

std::vector<Product> list_products(const ChipLayout& layout);

/// From an Architecture's order to the chip's. `padded` starts as zeros.
void pad_parameters(const ChipLayout& layout, std::span<const double> parameters, double* padded);

}  // namespace losskit::select::resident
