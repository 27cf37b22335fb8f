#include "ops/fused.h"

#include <algorithm>
#include <cstdint>

#include "formula/message.h"
#include "kernels/cpu/convert.h"
#include "kernels/cpu/run.h"
#include "ops/describe_call.h"
#include "ops/large_results.h"

namespace losskit::ops {
namespace {

/// A scalar or its expansion, which is what a sum of the terms sends back.
bool is_one_number(const at::Tensor& tensor) {
  return tensor.numel() > 0 &&
         std::ranges::all_of(tensor.strides(), [](std::int64_t stride) { return stride == 0; });
}

void apply_upstream(Problem& problem, const at::Tensor& upstream) {
  if (upstream.defined() && !is_one_number(upstream)) {
    problem.upstream = as_operand(upstream, -1, problem.sizes.size());
  } else if (upstream.defined()) {
    const double factor = first_element(upstream);
    problem.factors.scale = factor == 0 ? 0 : factor * problem.factors.scale;
  }
}

Totals run_loss(const Problem& problem) {
  const Totals totals = cpu::run(cpu::Kernel::loss, problem);
  LOSSKIT_CHECK_VALUE(!totals.rejected, "{}: {}", problem.loss->op_name(),
                      problem.loss->requirement);
  return totals;
}

/// Takes the value of a log-mean loss, and sets the factors that its gradients need.
double pool_log_mean(Problem& problem) {
  const double tau = problem.parameters[0];
  problem.wants_value = true;
  Totals totals = run_loss(problem);
  problem.factors.offset = formula::LogExp::offset(totals.smallest_norm, totals.largest_norm, tau);
  if (problem.factors.offset != 0) {
    totals = run_loss(problem);
  }
  return problem.factors.pool(totals, tau);
}

}  // namespace

Results evaluate_fused(const Call& call, const at::Tensor& upstream, const Wanted& wanted,
                       Results results) {
  Problem problem = describe_inputs(call);
  if (is_weighted_mean(call)) {
    const Problem weights = elementwise_problem(call.weight, call.compute_type());
    problem.factors.divide_by(cpu::run(cpu::Kernel::sum_input, weights).value *
                              weight_repeats(call));
  }
  const double per_weight = problem.factors.scale;

  const bool pooled = call.loss->family == formula::Family::log_mean;
  // Scaling the gradient afterwards costs less than a second pass, but would round a half twice.
  const bool scales_afterwards = pooled && wanted == Wanted{true, true, false, false} &&
                                 !upstream.defined() &&
                                 call.input.scalar_type() == call.compute_type();
  double value = 0;
  if (scales_afterwards) {
    add_results(problem, call, results);
    value = pool_log_mean(problem);
    results[kInputGradient].mul_(per_weight == 0 ? 1 : problem.factors.scale / per_weight);
  } else if (pooled) {
    value = pool_log_mean(problem);
  } else if (wanted[kWeightGradient] && call.reduction == Reduction::mean) {
    problem.factors.baseline = run_loss(problem).value * per_weight;
  }

  apply_upstream(problem, upstream);
  add_results(problem, call, results);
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
  Problem problem = elementwise_problem(r, r.scalar_type());
  problem.loss = spec.loss;
  problem.parameters = spec.values;
  (curve == Curve::influence ? problem.input_gradient : problem.values) =
      as_operand(result, -1, r.dim());
  cpu::run(cpu::Kernel::curves, problem);
  return result;
}

}  // namespace losskit::ops
