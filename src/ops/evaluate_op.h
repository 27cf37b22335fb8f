// The private op `losskit::_evaluate`. Forward and backward both go through it, so that tracing
// sees them and the dispatcher picks the device's kernel.
#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// As evaluate_fused, on any device. It records nothing for autograd.
Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted);

}  // namespace losskit::ops
