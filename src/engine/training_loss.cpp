#include "engine/training_loss.h"

#include <algorithm>
#include <cmath>

#include "losskit/formula/log_exp.h"
#include "ops/loss_ops.h"
#include "ops/output_layer.h"

namespace losskit::engine {
namespace {

Output usual_output(const formula::LossInfo& loss, std::int64_t classes) {
  if (loss.takes_logits) {
    return classes == 2 ? Output::sigmoid : Output::softmax;
  }
  if (!loss.requirement.empty()) {
    return formula::has_term_per_sample(loss.family) ? Output::softmax : Output::sigmoid;
  }
  return Output::tanh;
}

}  // namespace

OutputLayer choose_outputs(std::string_view loss, std::int64_t classes,
                           std::optional<Output> named) {
  const formula::Spec spec = formula::parse_spec(loss);
  const Output output = named.value_or(spec.output.value_or(usual_output(*spec.loss, classes)));
  const bool shared = classes == 2 && output != Output::softmax && spec.loss->fewest_outputs == 1;
  return {output, shared ? 1 : classes};
}

TrainingLoss::TrainingLoss(std::string_view text, OutputLayer last)
    : layer(last),
      asked(ops::parse_spec_for(text, last.output, last.outputs)),
      descended(ops::form_for_logits(asked, last.output, /*one_hot=*/true)),
      term_per_output(!formula::has_term_per_sample(descended.loss->family)) {
  if (asked.loss->log_exp_tau != nullptr) {
    descended = {&formula::find_loss(formula::LogExp::name),
                 {asked.loss->log_exp_tau(asked.values)}};
    formula::check_parameter(*descended.loss, descended.loss->parameters[0], descended.values[0]);
  }
}

std::string TrainingLoss::name() const {
  const bool is_implied =
      regresses() || layer.output == usual_output(*asked.loss, ops::count_classes(layer.outputs));
  return formula::format_spec(
      {asked.loss, asked.values, is_implied ? std::nullopt : std::optional(layer.output)});
}

double TrainingLoss::reported(double descended_value) const {
  // log_exp gives the one s whose term equals the mean term.
  return !is_pooled() || asked.loss == descended.loss
             ? descended_value
             : asked.loss->shifted_term(std::sqrt(std::max(descended_value, 0.0)), asked.values)
                   .value;
}

at::Tensor mean_loss_of(const TrainingLoss& loss, const formula::Spec& spec,
                        const at::Tensor& logits, const at::Tensor& targets,
                        const at::Tensor& weights) {
  const Output output = loss.layer.output;
  const at::Tensor per_term =
      weights.defined() && loss.term_per_output ? weights.unsqueeze(1).expand_as(logits) : weights;
  if (loss.is_pooled() && loss.term_per_output) {
    // log_exp stands in for an element loss, so each element is a sample.
    return ops::call_spec(spec, ops::activate(logits, output).reshape({-1, 1}),
                          targets.reshape({-1, 1}),
                          {.weight = weights.defined() ? per_term.flatten() : weights});
  }
  const at::Tensor mean = ops::loss_of_logits(logits, targets, spec, output, per_term);
  // As in the fused engine, a light mini-batch counts for less.
  return weights.defined() && !loss.is_pooled() ? mean.mul(weights.mean()) : mean;
}

}  // namespace losskit::engine
