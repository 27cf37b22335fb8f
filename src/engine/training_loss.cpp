#include "engine/training_loss.h"

#include <algorithm>
#include <cmath>

#include "losskit/formula/log_exp.h"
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

}  // namespace losskit::engine
