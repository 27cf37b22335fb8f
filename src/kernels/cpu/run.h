#pragma once

#include <cstdint>

#include "kernels/problem.h"

namespace losskit::cpu {

enum class Kernel : std::uint8_t { loss, curves, sum_input };

/// Runs on LibTorch's threads. The result does not depend on their number.
Totals run(Kernel kernel, Problem problem);

}  // namespace losskit::cpu
