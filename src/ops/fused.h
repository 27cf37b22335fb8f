// Runs a call on the fused CPU kernels.
#pragma once

#include "formula/spec.h"
#include "ops/call.h"

namespace losskit::ops {

/// An undefined `upstream`, the gradient that arrives at the value, stands for ones. It
/// writes to `results`, which are as allocate_results makes them.
Results evaluate_fused(const Call& call, const at::Tensor& upstream, const Wanted& wanted,
                       Results results);

enum class Curve : std::uint8_t { influence, weight };

at::Tensor curve_fused(const at::Tensor& r, const formula::Spec& spec, Curve curve);

}  // namespace losskit::ops
