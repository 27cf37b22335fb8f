// Runs a call on the fused GPU kernels. Nothing here waits for the device.
#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// Whether this build has kernels for the device.
bool has_gpu_kernels(c10::Device device);

/// Whether they also take this call. Tensor ops serve the others.
bool suits_gpu_kernels(const Call& call);

/// As evaluate_fused.
Results evaluate_on_gpu(const Call& call, const at::Tensor& upstream, const Wanted& wanted);

/// Multiplies a gradient from evaluate_on_gpu by a 0-d tensor, unless that is 1.
void rescale_on_gpu(const at::Tensor& gradient, const at::Tensor& factor);

/// Which labels are not the ignored one. Asserts on the device that those are below `classes`.
at::Tensor count_labels_on_gpu(const at::Tensor& labels, std::int64_t classes,
                               std::int64_t ignored);

}  // namespace losskit::ops
