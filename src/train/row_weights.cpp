#include "train/row_weights.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>

#include "losskit/formula/exp.h"
#include "ops/fused.h"
#include "ops/output_layer.h"

namespace losskit::train {
namespace {

/// For each row, the size of the residual that the loss sees: its norm, or its largest entry.
at::Tensor residual_sizes(const ModuleFunctions& functions, const Task& task,
                          const formula::LossInfo& loss, at::Device device) {
  constexpr std::int64_t kRowsAtOnce = 4096;
  const c10::AutoGradMode no_grad(false);
  const Examples& all = task.training;
  std::vector<at::Tensor> sizes;
  for (std::int64_t first = 0; first < all.features.size(0); first += kRowsAtOnce) {
    const auto some = [&](const at::Tensor& x) { return x.slice(0, first, first + kRowsAtOnce); };
    const at::Tensor logits = functions.logits(functions.prepare(some(all.features).to(device)));
    const at::Tensor r = (code_targets(task, some(all.targets), at::kFloat) -
                          ops::activate(logits.to(at::kCPU, at::kFloat), task.output))
                             .abs();
    const bool takes_norm =
        formula::has_term_per_sample(loss.family) && loss.label_exponent == nullptr;
    sizes.push_back(takes_norm ? r.square().sum(1).sqrt() : r.amax(1));
  }
  return at::cat(sizes);
}

}  // namespace

at::Tensor row_weights(const ModuleFunctions& functions, const Task& task,
                       const formula::Spec& spec, at::Device device) {
  const auto ones = [&] { return at::ones(task.training.features.size(0), at::kFloat); };
  if (spec.loss->label_exponent != nullptr) {
    // The largest residual of a softmax is the label's, 1 - p.
    return (1 - residual_sizes(functions, task, *spec.loss, device))
        .clamp_min(0)
        .pow(spec.loss->label_exponent(spec.values));
  }
  const formula::Spec of_residual =
      spec.loss->family == formula::Family::log_mean
          ? formula::Spec{&formula::find_loss(formula::Exp::name), spec.values}
          : formula::Spec{&spec.loss->origin(), spec.values};
  const auto weight_at = [&](double r) {
    return of_residual.loss->shifted_term(r, spec.values).weight;
  };
  if (of_residual.loss->shifted_term == nullptr || weight_at(1e30) >= weight_at(0)) {
    return ones();
  }
  const at::Tensor sizes = residual_sizes(functions, task, *spec.loss, device);
  const double reference = of_residual.loss->weight_has_pole ? sizes.median().item<double>() : 0;
  return (ops::curve_fused(sizes, of_residual, ops::Curve::weight) / weight_at(reference))
      .clamp_max(1);
}

}  // namespace losskit::train
