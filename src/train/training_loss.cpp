#include "train/training_loss.h"

#include <algorithm>
#include <cmath>

#include "losskit/formula/log_exp.h"
#include "ops/output_layer.h"

namespace losskit::train {

TrainingLoss::TrainingLoss(std::string_view text, Output output, std::int64_t outputs)
    : asked(ops::parse_spec_for(text, output, outputs)),
      descended(ops::form_for_logits(asked, output, /*one_hot=*/true)),
      term_per_output(!formula::has_term_per_sample(descended.loss->family)) {
  if (asked.loss->log_exp_tau != nullptr) {
    descended = {&formula::find_loss(formula::LogExp::name),
                 {asked.loss->log_exp_tau(asked.values)}};
    formula::check_parameter(*descended.loss, descended.loss->parameters[0], descended.values[0]);
  }
}

double TrainingLoss::reported(double descended_value) const {
  // log_exp gives the one s whose term equals the mean term.
  return tau() == 0 || asked.loss == descended.loss
             ? descended_value
             : asked.loss->shifted_term(std::sqrt(std::max(descended_value, 0.0)), asked.values)
                   .value;
}

}  // namespace losskit::train
