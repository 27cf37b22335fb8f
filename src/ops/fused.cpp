#include "ops/fused.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/problem.h"
#include "losskit/formula/log_exp.h"
#include "ops/large_results.h"
#include "ops/plain_tensor.h"

namespace losskit::ops {
namespace {

/// `dim` is the axis of the outputs, or -1 if the tensor has none.
cpu::Operand as_operand(const at::Tensor& tensor, std::int64_t dim, std::size_t term_rank) {
  if (!tensor.defined()) {
    return {};
  }
  // Inputs are only read; asking for a mutable pointer would copy a lazily cloned tensor.
  cpu::Operand operand{const_cast<void*>(tensor.const_data_ptr()), tensor.scalar_type()};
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

cpu::Problem elementwise_problem(const at::Tensor& input, at::ScalarType compute_type) {
  return {.in_double = compute_type == at::kDouble,
          .sizes = cpu::Extents(input.sizes().begin(), input.sizes().end()),
          .input = as_operand(input, -1, input.dim())};
}

/// `dim` is the axis that the kernel is to take as the outputs.
cpu::Problem describe(const Call& call, std::int64_t dim) {
  cpu::Problem problem{.loss = call.loss,
                       .in_double = call.compute_type() == at::kDouble,
                       .labels = call.labels,
                       .parameters = call.values};
  for (std::int64_t d = 0; d < call.input.dim(); ++d) {
    if (d == dim) {
      problem.outputs = call.input.size(d);
    } else {
      problem.sizes.push_back(call.input.size(d));
    }
  }
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    problem.parameters[i] = first_element(call.tensor_parameters[i]);
    formula::check_parameter(*call.loss, call.loss->parameters[i], problem.parameters[i]);
  }
  problem.input = as_operand(call.input, dim, problem.sizes.size());
  problem.target = as_operand(call.target, call.labels ? -1 : dim, problem.sizes.size());
  // From labels, an element loss's weight has an axis of size 1 for the outputs.
  problem.weight = as_operand(call.weight, call.dim < 0 ? dim : -1, problem.sizes.size());
  return problem;
}

/// 1 over what the sum is divided by, or 0 if there is nothing to average.
double reduction_scale(const Call& call) {
  const std::int64_t terms = call.count_terms().expect_int();
  double divisor = 1;
  if (call.reduction == Reduction::batchmean) {
    divisor = static_cast<double>(call.batch_size().expect_int());
  } else if (call.reduction == Reduction::mean) {
    divisor = static_cast<double>(terms);
    if (call.weight.defined() && terms > 0) {
      const auto problem = elementwise_problem(call.weight, call.compute_type());
      divisor *= cpu::run(cpu::Kernel::sum_input, problem).value /
                 static_cast<double>(call.weight.numel());
    }
  }
  return divisor == 0 ? 0 : 1 / divisor;
}

/// A scalar or its expansion, which is what a sum of the terms sends back.
bool is_one_number(const at::Tensor& tensor) {
  return tensor.numel() > 0 &&
         std::ranges::all_of(tensor.strides(), [](std::int64_t stride) { return stride == 0; });
}

void apply_upstream(cpu::Problem& problem, const at::Tensor& upstream) {
  if (upstream.defined() && !is_one_number(upstream)) {
    problem.upstream = as_operand(upstream, -1, problem.sizes.size());
  } else if (upstream.defined()) {
    const double factor = first_element(upstream);
    problem.scale = factor == 0 ? 0 : factor * problem.scale;
  }
}

cpu::Totals run_loss(const cpu::Problem& problem) {
  const cpu::Totals totals = cpu::run(cpu::Kernel::loss, problem);
  TORCH_CHECK_VALUE(!totals.rejected, problem.loss->op_name(), ": ", problem.loss->requirement);
  return totals;
}

/// Takes the value of a log-mean loss, and sets the `scale` that its gradients need.
double pool_log_mean(cpu::Problem& problem) {
  using formula::LogExp;
  const double tau = problem.parameters[0];
  const double per_weight = problem.scale;
  cpu::Totals totals = run_loss(problem);
  problem.offset = LogExp::offset(totals.smallest_norm, totals.largest_norm, tau);
  if (problem.offset != 0) {
    totals = run_loss(problem);
  }
  problem.baseline = totals.value * per_weight;
  const double mass = totals.mass * per_weight;
  // An infinite s leaves nothing to normalise by; its infinite gradient must show.
  problem.scale = std::isinf(mass) || mass == 0 ? per_weight : per_weight / mass;
  return per_weight == 0 ? 0 : LogExp::pool(problem.baseline, mass, problem.offset, tau);
}

at::Tensor allocate_number(const Call& call) {
  return is_plain_cpu(call.input) ? at::Tensor(at::detail::empty_cpu({}, call.result_type))
                                  : at::empty({}, call.input.options().dtype(call.result_type));
}

at::Tensor allocate_terms(const Call& call, at::ScalarType type) {
  return call.dim < 0 ? empty_result_like(call.input, type)
                      : at::empty_symint(call.term_sizes(), call.input.options().dtype(type));
}

}  // namespace

double first_element(const at::Tensor& tensor) {
  double value = 0;
  cpu::convert(cpu::Block{const_cast<void*>(tensor.const_data_ptr()), tensor.scalar_type(), 0, 1},
               &value, cpu::Direction::to_buffer);
  return value;
}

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

Results evaluate_fused(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  Results results = allocate_results(call, wanted);
  const bool needs_rows = call.weight.defined() || call.reduction == Reduction::none || call.labels;
  const formula::LossInfo* parts = needs_rows ? nullptr : call.loss->find(formula::Form::parts);
  const std::int64_t own_dim = parts != nullptr ? -1 : call.dim;
  const std::int64_t dim = call.labels ? 1 : own_dim;
  cpu::Problem problem = describe(call, dim);
  problem.loss = parts != nullptr ? parts : call.loss;
  const std::size_t rank = problem.sizes.size();
  const double per_weight = reduction_scale(call);
  problem.scale = per_weight;

  const bool pooled = call.loss->family == formula::Family::log_mean;
  // Scaling the gradient afterwards costs less than a second pass, but would round a half twice.
  const bool scales_afterwards = pooled && wanted == Wanted{true, true, false, false} &&
                                 !upstream.defined() &&
                                 call.input.scalar_type() == call.compute_type();
  double value = 0;
  if (scales_afterwards) {
    problem.input_gradient = as_operand(results[kInputGradient], dim, rank);
    value = pool_log_mean(problem);
    results[kInputGradient].mul_(per_weight == 0 ? 1 : problem.scale / per_weight);
  } else if (pooled) {
    value = pool_log_mean(problem);
  } else if (wanted[kWeightGradient] && call.reduction == Reduction::mean) {
    problem.baseline = run_loss(problem).value * per_weight;
  }

  if (call.reduction == Reduction::none) {
    problem.values = as_operand(results[kValue], -1, rank);
  }
  apply_upstream(problem, upstream);
  problem.input_gradient = as_operand(results[kInputGradient], dim, rank);
  problem.target_gradient = as_operand(results[kTargetGradient], dim, rank);
  problem.weight_gradient = as_operand(results[kWeightGradient], -1, rank);
  problem.wants_value = (wanted[kValue] && !pooled) || wanted[kWeightGradient];
  if (!pooled) {
    value = run_loss(problem).value * per_weight;
  } else if (wanted != kValueOnly && !scales_afterwards) {
    run_loss(problem);
  }

  if (wanted[kValue] && call.reduction != Reduction::none) {
    cpu::convert(cpu::Block{results[kValue].data_ptr(), call.result_type, 0, 1}, &value,
                 cpu::Direction::from_buffer);
  }
  return results;
}

at::Tensor curve_fused(const at::Tensor& r, const formula::Spec& spec, Curve curve) {
  at::Tensor result = empty_result_like(r, r.scalar_type());
  cpu::Problem problem = elementwise_problem(r, r.scalar_type());
  problem.loss = spec.loss;
  problem.parameters = spec.values;
  (curve == Curve::influence ? problem.input_gradient : problem.values) =
      as_operand(result, -1, r.dim());
  cpu::run(cpu::Kernel::curves, problem);
  return result;
}

}  // namespace losskit::ops
