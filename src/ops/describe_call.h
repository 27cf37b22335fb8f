// From a call's tensors to the pointers and sizes that kernels take, on any device.
#pragma once

#include "kernels/problem.h"
#include "ops/call.h"

namespace losskit::ops {

/// Uninitialised results, with the shapes, types and strides that the kernels give.
Results allocate_results(const Call& call, const Wanted& wanted);

/// `dim` is the axis of the outputs, or -1 if the tensor has none.
Operand as_operand(const at::Tensor& tensor, std::int64_t dim, std::size_t term_rank);

/// With a term per element, and no operand but the input.
Problem elementwise_problem(const at::Tensor& input, at::ScalarType compute_type);

/// The call's inputs, and its parameters as far as the host can read them. A mean is scaled as if
/// there were no weight.
Problem describe_inputs(const Call& call);

void add_results(Problem& problem, const Call& call, const Results& results);

/// Whether the sum of the weights has to replace the count of the terms.
inline bool is_weighted_mean(const Call& call) {
  return call.reduction == Reduction::mean && call.weight.defined() && call.input.numel() > 0;
}

/// The terms that share each weight.
inline double weight_repeats(const Call& call) {
  return static_cast<double>(call.count_terms().expect_int()) /
         static_cast<double>(call.weight.numel());
}

/// Of a plain CPU tensor. Quicker than `item`.
double first_element(const at::Tensor& tensor);

}  // namespace losskit::ops
