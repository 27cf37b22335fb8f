// The private op `losskit::_evaluate`. Forward and backward both go through it, so that tracing
// sees them and the dispatcher picks the device's kernel.
#pragma once

#include <atomic>

#include "ops/call.h"

namespace losskit::ops {

/// While the tests set this, the CPU stands for a device that has no kernels.
inline std::atomic<bool> without_cpu_kernels = false;

/// Whether the call goes to fused kernels, and not to tensor ops. The meta device has one that
/// gives the shapes.
bool takes_kernels(const Call& call);

/// As evaluate_fused, on any device. It records nothing for autograd.
Results evaluate(const Call& call, const at::Tensor& upstream, const Wanted& wanted);

}  // namespace losskit::ops
