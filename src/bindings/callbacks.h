#pragma once

#include <ATen/core/Tensor.h>

namespace losskit::bindings {

/// Tells the Python package, if it is loaded, how much of a call is done. Throws what Python
/// raises, such as KeyboardInterrupt.
void report_to_python(double fraction);

/// As Sharing::sum_over_ranks, through torch.distributed.
void sum_in_python(const at::Tensor& tensor);

}  // namespace losskit::bindings
