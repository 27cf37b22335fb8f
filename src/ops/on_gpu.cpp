#include "ops/on_gpu.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>

#include "kernels/cuda/plan_launch.h"
#include "kernels/cuda/registry.h"
#include "ops/describe_call.h"
#include "ops/plain_tensor.h"
#include "ops/registration.h"

namespace losskit::ops {
namespace {

using gpu::Conclusion;
using gpu::LossLaunch;

const gpu::CommonKernels* common_kernels(c10::Device device) {
  return gpu::Registry<gpu::CommonKernels>::find(device);
}

const gpu::LossKernels& loss_kernels(c10::Device device, at::ScalarType compute_type) {
  return compute_type == at::kDouble ? static_cast<const gpu::LossKernels&>(
                                           *gpu::Registry<gpu::KernelsIn<double>>::find(device))
                                     : *gpu::Registry<gpu::KernelsIn<float>>::find(device);
}

gpu::Parameter in_memory(const at::Tensor& number) {
  return {.data = number.const_data_ptr(), .type = number.scalar_type()};
}

LossLaunch for_totals_only(LossLaunch pass) {
  pass.upstream = pass.values = {};
  pass.input_gradient = pass.target_gradient = pass.weight_gradient = {};
  pass.wants_value = true;
  return pass;
}

/// Chains passes through the factors that each leaves on the device for the next.
class Passes {
 public:
  Passes(const at::Tensor& input, const LossLaunch& largest)
      : input_(input), blocks_(largest.blocks), factors_(largest.factors) {}

  void run(gpu::LossKernel kernel, LossLaunch pass) const {
    pass.factors = factors_;
    kernel(pass);
  }

  /// `value` may be undefined.
  void run(gpu::LossKernel kernel, LossLaunch pass, Conclusion conclusion, gpu::Parameter number,
           const at::Tensor& value = {}) {
    if (!workspace_.defined()) {
      const auto bytes = static_cast<std::int64_t>(sizeof(Factors) + blocks_ * sizeof(Totals));
      workspace_ = at::empty({bytes}, input_.options().dtype(at::kByte));
    }
    auto* new_factors = static_cast<Factors*>(workspace_.data_ptr());
    pass.partial_totals = reinterpret_cast<Totals*>(new_factors + 1);
    pass.blocks = std::min(pass.blocks, blocks_);
    run(kernel, pass);
    const gpu::Array result =
        value.defined() ? gpu::Array{value.data_ptr(), value.scalar_type()} : gpu::Array{};
    common_kernels(input_.device())
        ->conclude(
            {conclusion, pass.partial_totals, pass.blocks, factors_, new_factors, number, result});
    factors_.on_device = new_factors;
  }

 private:
  const at::Tensor& input_;
  int blocks_;
  gpu::Known<Factors> factors_;
  at::Tensor workspace_;
};

void run_passes(const Call& call, const at::Tensor& upstream, const Wanted& wanted,
                const Results& results) {
  Problem problem = describe_inputs(call);
  problem.upstream = as_operand(upstream, -1, problem.sizes.size());
  add_results(problem, call, results);
  const gpu::LossKernels& kernels = loss_kernels(call.input.device(), call.compute_type());
  const gpu::LossKernel loss = kernels.losses[problem.loss->index()];
  LossLaunch whole = gpu::plan_launch(std::move(problem));
  for (std::size_t i = 0; i < call.tensor_parameters.size(); ++i) {
    if (call.tensor_parameters[i].device() == call.input.device()) {
      whole.parameters[i] = in_memory(call.tensor_parameters[i]);
    }
  }

  Passes passes(call.input, whole);
  if (is_weighted_mean(call)) {
    Problem weights = elementwise_problem(call.weight, call.compute_type());
    weights.target = weights.input;
    passes.run(kernels.sum_input, gpu::plan_launch(std::move(weights)), Conclusion::weights,
               {weight_repeats(call)});
  }
  if (call.loss->family == formula::Family::log_mean) {
    const gpu::Parameter tau = whole.parameters[0];
    LossLaunch totals = for_totals_only(whole);
    passes.run(loss, totals, Conclusion::offset, tau);
    totals.only_with_offset = true;
    passes.run(loss, totals, Conclusion::pool, tau, results[kValue]);
    if (wanted != kValueOnly) {
      passes.run(loss, whole);
    }
    return;
  }
  if (wanted[kWeightGradient] && call.reduction == Reduction::mean) {
    passes.run(loss, for_totals_only(whole), Conclusion::total, {});
  }
  if (wanted[kValue] && call.reduction != Reduction::none) {
    passes.run(loss, whole, Conclusion::total, {}, results[kValue]);
  } else {
    passes.run(loss, whole);
  }
}

}  // namespace

bool has_gpu_kernels(c10::Device device) { return common_kernels(device) != nullptr; }

bool suits_gpu_kernels(const Call& call) {
  const at::Tensor& input = call.input;
  if (!has_gpu_kernels(input.device()) || call.target.device() != input.device() ||
      input.dim() > gpu::kMostRowDims ||
      call.loss->index() >= loss_kernels(input.device(), call.compute_type()).losses.size()) {
    return false;
  }
  // A sample has one block at most, so a few huge ones would leave the GPU idle.
  constexpr std::int64_t kHugeSample = 1 << 16;
  constexpr std::int64_t kFewSamples = 64;
  const std::int64_t dim = call.labels ? 1 : call.dim;
  const std::int64_t outputs = dim < 0 ? 1 : input.sym_size(dim).maybe_as_int().value_or(1);
  return outputs <= kHugeSample ||
         input.sym_numel().maybe_as_int().value_or(0) >= kFewSamples * outputs;
}

Results evaluate_on_gpu(const Call& call, const at::Tensor& upstream, const Wanted& wanted) {
  const c10::DeviceGuard guard(call.input.device());
  Results results = allocate_results(call, wanted);
  if (call.input.numel() == 0) {
    if (wanted[kValue]) {
      results[kValue].zero_();
    }
    return results;
  }
  Call moved = call;
  if (call.weight.defined()) {
    moved.weight = moved_to(call.weight, call.weight.options().device(call.input.device()));
  }
  run_passes(moved, upstream, wanted, results);
  return results;
}

void rescale_on_gpu(const at::Tensor& gradient, const at::Tensor& factor) {
  const c10::DeviceGuard guard(gradient.device());
  const gpu::Array dense{.data = gradient.data_ptr(),
                         .type = gradient.scalar_type(),
                         .packed = true,
                         .column_stride = 1};
  loss_kernels(gradient.device(), gradient.scalar_type())
      .rescale({dense, gradient.numel(), in_memory(factor)});
}

at::Tensor count_labels_on_gpu(const at::Tensor& labels, std::int64_t classes,
                               std::int64_t ignored) {
  const c10::DeviceGuard guard(labels.device());
  const at::Tensor wide = labels.to(at::kLong).contiguous();
  at::Tensor counted = at::empty(wide.sizes(), wide.options().dtype(at::kBool));
  common_kernels(labels.device())
      ->count_labels({wide.const_data_ptr<std::int64_t>(), wide.numel(), classes, ignored,
                      counted.data_ptr<bool>()});
  return counted;
}

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (!is_second_copy()) {
    library.def("has_cuda_kernels() -> bool", has_cuda_kernels);
  }
}

}  // namespace losskit::ops

bool losskit::has_cuda_kernels() { return ops::has_gpu_kernels(c10::kCUDA); }
