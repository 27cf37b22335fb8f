// Who is watching a call: a compiler, an exporter, a transform or a tensor subclass.
#pragma once

#include "ops/call.h"

namespace losskit::ops {

/// Whether the ops are being recorded into a graph.
bool is_traced();

/// Whether that graph may run where losskit is not. Only the Python package can rule that out.
bool is_exporting();

/// Whether the tensor is of a class, such as DTensor, that implements torch's ops and not ours.
bool is_subclass(const at::Tensor& tensor);

/// Whether the call's ops just run, one by one.
bool is_eager(const Call& call);

/// Whether the tensor is under a torch.func transform, or carries a forward-mode tangent. A C++
/// autograd Function supports neither.
bool is_transformed(const at::Tensor& tensor);

/// Whether the numbers are in memory, and no trace needs to see what is done with them.
bool is_readable(const at::Tensor& tensor);

/// Throws c10::ValueError if the 0-d condition holds. Where reading it would mean waiting, the
/// device asserts instead.
void refuse_if(const at::Tensor& condition, const std::string& message);

}  // namespace losskit::ops
