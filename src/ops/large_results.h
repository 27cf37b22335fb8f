#pragma once

#include <ATen/core/Tensor.h>

namespace losskit::ops {

/// As at::empty_like, but a large CPU tensor takes over the memory of one that was just freed.
/// Faulting in fresh pages takes several times longer than computing a loss on them.
at::Tensor empty_result_like(const at::Tensor& model, at::ScalarType type);

}  // namespace losskit::ops
