#include "ops/describe_call.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>

#include "kernels/cpu/convert.h"
#include "ops/large_results.h"
#include "ops/plain_tensor.h"

namespace losskit::ops {
namespace {

at::Tensor allocate_number(const Call& call) {
  return is_plain_cpu(call.input) ? at::Tensor(at::detail::empty_cpu({}, call.result_type))
                                  : at::empty({}, call.input.options().dtype(call.result_type));
}

at::Tensor allocate_terms(const Call& call, at::ScalarType type) {
  return call.dim < 0 ? empty_result_like(call.input, type)
                      : at::empty_symint(call.term_sizes(), call.input.options().dtype(type));
}

/// A sum over each row's parts, and then over the rows, is a sum over elements.
const formula::LossInfo* loss_for_kernel(const Call& call) {
  const bool needs_rows = call.weight.defined() || call.reduction == Reduction::none || call.labels;
  const formula::LossInfo* parts =
      needs_rows || call.dim < 0 ? nullptr : call.loss->find(formula::Form::parts);
  return parts != nullptr ? parts : call.loss;
}

/// The axis that the kernel is to take as the outputs, or -1.
std::int64_t output_axis(const Call& call, const Problem& problem) {
  const std::int64_t own = problem.loss->form == formula::Form::parts ? -1 : call.dim;
  return call.labels ? 1 : own;
}

}  // namespace

Results allocate_results(const Call& call, const Wanted& wanted) {
  Results results;
  if (wanted[kValue]) {
    results[kValue] = call.reduction == Reduction::none ? allocate_terms(call, call.result_type)
                                                        : allocate_number(call);
  }
  if (wanted[kInputGradient]) {
    results[kInputGradient] = empty_result_like(call.input, call.input.scalar_type());
  }
  if (wanted[kTargetGradient]) {
    results[kTargetGradient] = empty_result_like(call.target, call.target.scalar_type());
  }
  if (wanted[kWeightGradient]) {
    // One entry per term: autograd sums them to the weight's shape.
    results[kWeightGradient] = allocate_terms(call, call.compute_type());
  }
  return results;
}

Operand as_operand(const at::Tensor& tensor, std::int64_t dim, std::size_t term_rank) {
  if (!tensor.defined()) {
    return {};
  }
  // Inputs are only read; asking for a mutable pointer would copy a lazily cloned tensor.
  Operand operand{const_cast<void*>(tensor.const_data_ptr()), tensor.scalar_type()};
  for (std::int64_t d = 0; d < tensor.dim(); ++d) {
    if (d == dim) {
      operand.output_stride = tensor.stride(d);
    } else {
      operand.strides.push_back(tensor.size(d) == 1 ? 0 : tensor.stride(d));
    }
  }
  operand.strides.resize(term_rank, 0);
  return operand;
}

Problem elementwise_problem(const at::Tensor& input, at::ScalarType compute_type) {
  return {.in_double = compute_type == at::kDouble,
          .sizes = Extents(input.sizes().begin(), input.sizes().end()),
          .input = as_operand(input, -1, input.dim())};
}

Problem describe_inputs(const Call& call) {
  Problem problem{.loss = loss_for_kernel(call),
                  .in_double = call.compute_type() == at::kDouble,
                  .labels = call.labels,
                  .parameters = call.values};
  const std::int64_t dim = output_axis(call, problem);
  for (std::int64_t d = 0; d < call.input.dim(); ++d) {
    if (d == dim) {
      problem.outputs = call.input.size(d);
    } else {
      problem.sizes.push_back(call.input.size(d));
    }
  }
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    if (call.tensor_parameters[i].is_cpu()) {
      problem.parameters[i] = first_element(call.tensor_parameters[i]);
      formula::check_parameter(*call.loss, call.loss->parameters[i], problem.parameters[i]);
    }
  }
  if (call.reduction == Reduction::mean || call.reduction == Reduction::batchmean) {
    const c10::SymInt count =
        call.reduction == Reduction::mean ? call.count_terms() : call.batch_size();
    problem.factors.divide_by(static_cast<double>(count.expect_int()));
  }
  problem.input = as_operand(call.input, dim, problem.sizes.size());
  problem.target = as_operand(call.target, call.labels ? -1 : dim, problem.sizes.size());
  // From labels, an element loss's weight has an axis of size 1 for the outputs.
  problem.weight = as_operand(call.weight, call.dim < 0 ? dim : -1, problem.sizes.size());
  return problem;
}

void add_results(Problem& problem, const Call& call, const Results& results) {
  const std::int64_t dim = output_axis(call, problem);
  const std::size_t rank = problem.sizes.size();
  if (call.reduction == Reduction::none) {
    problem.values = as_operand(results[kValue], -1, rank);
  }
  problem.input_gradient = as_operand(results[kInputGradient], dim, rank);
  problem.target_gradient = as_operand(results[kTargetGradient], dim, rank);
  problem.weight_gradient = as_operand(results[kWeightGradient], -1, rank);
  const bool pooled = call.loss->family == formula::Family::log_mean;
  problem.wants_value =
      (results[kValue].defined() && !pooled) || results[kWeightGradient].defined();
}

double first_element(const at::Tensor& tensor) {
  double value = 0;
  cpu::convert(cpu::Block{const_cast<void*>(tensor.const_data_ptr()), tensor.scalar_type(), 0, 1},
               &value, cpu::Direction::to_buffer);
  return value;
}

}  // namespace losskit::ops
