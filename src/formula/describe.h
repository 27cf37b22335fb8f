// A formula's LossInfo.
#pragma once

#include <tuple>

#include "formula/catalog.h"
#include "losskit/formula/lane.h"

namespace losskit::formula {

template <class Formula>
auto bind_doubles(const Values& values) {
  return bind_parameters<Formula>(values, [&](std::size_t i) { return values[i]; });
}

template <class Formula>
ResidualTerm<double> shifted_term(double r, Values values) {
  for (std::size_t i = 0; i != Formula::parameters.size(); ++i) {
    if (Formula::parameters[i].name == kShifted.name) {
      values[i] = 1;
    }
  }
  const auto term = evaluate_residual<Formula>(
      Lane<double>(r),
      bind_parameters<Formula>(values, [&](std::size_t i) { return Lane<double>(values[i]); }));
  return {term.value.value, term.influence.value, term.weight.value};
}

template <class Formula>
LossInfo describe() {
  static_assert(Formula::parameters.size() <= kMostParameters);
  LossInfo info{.name = std::string(Formula::name),
                .family = Formula::family,
                .parameters = Formula::parameters,
                .compiles_well = requires { requires Formula::compiles_well; },
                .is_least_squares = requires { requires Formula::is_least_squares; },
                .is_cross_entropy = requires { requires Formula::is_cross_entropy; },
                .takes_logits = requires { requires Formula::takes_logits; },
                .weight_has_pole = requires { requires Formula::weight_has_pole; }};
  if constexpr (requires { Formula::torch_loss; }) {
    info.torch_loss = Formula::torch_loss;
  }
  if constexpr (requires { Formula::form; }) {
    info.form = Formula::form;
  }
  if constexpr (RejectsInputs<Formula>) {
    info.requirement = Formula::requirement;
  }
  if constexpr (requires { Formula::fewest_outputs; }) {
    info.fewest_outputs = Formula::fewest_outputs;
    info.most_outputs = Formula::most_outputs;
  }
  if constexpr (requires { Formula::log_exp_tau; }) {
    info.log_exp_tau = [](const Values& values) {
      return std::apply(Formula::log_exp_tau, bind_doubles<Formula>(values));
    };
  }
  if constexpr (requires { Formula::label_exponent; }) {
    info.label_exponent = [](const Values& values) {
      return std::apply(Formula::label_exponent, bind_doubles<Formula>(values));
    };
  }
  if constexpr (is_function_of_residual(Formula::family)) {
    info.shifted_term = shifted_term<Formula>;
  }
  return info;
}

}  // namespace losskit::formula
