// How much a loss heeds each row at the end of a fit.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>

#include "losskit/formula/exp.h"
#include "ops/fused.h"
#include "ops/output_layer.h"
#include "train/fit.h"

namespace losskit::train {
namespace {

/// For each row, the size of the residual that the loss sees: its norm, or its largest entry.
at::Tensor residual_sizes(engine::Engine& engine, const data::Dataset& rows,
                          const formula::LossInfo& loss) {
  constexpr std::int64_t kRowsAtOnce = 4096;
  const auto [output, outputs] = engine.loss.layer;
  const bool takes_norm =
      formula::has_term_per_sample(loss.family) && loss.label_exponent == nullptr;
  std::vector<at::Tensor> sizes;
  for (std::int64_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    const data::Dataset some = rows.slice(first, kRowsAtOnce);
    const at::Tensor logits = at::empty({some.size(), outputs}, at::kFloat);
    engine.predict(some, std::span(logits.data_ptr<float>(), logits.numel()));
    const at::Tensor r =
        (ops::activate(logits, output) - engine.task.coded_targets(some, at::kFloat)).abs();
    sizes.push_back(takes_norm ? r.square().sum(1).sqrt() : r.amax(1));
  }
  return at::cat(sizes);
}

}  // namespace

at::Tensor row_weights(engine::Engine& engine, const data::Dataset& rows,
                       const formula::Spec& spec) {
  if (spec.loss->label_exponent != nullptr) {
    // The largest residual of a softmax is the label's, 1 - p.
    return (1 - residual_sizes(engine, rows, *spec.loss))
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
    return at::ones(rows.size(), at::kFloat);
  }
  const at::Tensor sizes = residual_sizes(engine, rows, *spec.loss);
  const double reference = of_residual.loss->weight_has_pole ? sizes.median().item<double>() : 0;
  return (ops::curve_fused(sizes, of_residual, ops::Curve::weight) / weight_at(reference))
      .clamp_max(1);
}

}  // namespace losskit::train
