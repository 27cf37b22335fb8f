// The private op `losskit::_evaluate`. Forward and backward both go through it, so that tracing
// sees them and the dispatcher picks the device's kernel.
#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// Whether the call is being compiled, and will be faster as tensor ops that the compiler can fuse
/// with their neighbours.
bool is_left_to_compiler(const Call& call);

/// Whether fused kernels take the call on its device.
bool has_kernels(const Call& call);

/// As evaluate_fused, on any device. It records nothing for autograd.
Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted);

}  // namespace losskit::ops
