#include "formula/catalog.h"

#include <c10/util/Exception.h>

#include <array>
#include <charconv>
#include <cmath>
#include <tuple>

#include "losskit/formula/list.h"

namespace losskit::formula {
namespace {

// Formulas square their parameters, and the squares must fit a float.
constexpr double kSmallestMagnitude = 1e-18;
constexpr double kLargestMagnitude = 1e18;
constexpr double kLargestEven = 1024;

template <class Formula>
auto bind_doubles(const Values& values) {
  return bind_parameters<Formula>(values, [&](std::size_t i) { return values[i]; });
}

template <class Formula>
double shifted_value(double r, Values values) {
  for (std::size_t i = 0; i != Formula::parameters.size(); ++i) {
    if (Formula::parameters[i].name == kShifted.name) {
      values[i] = 1;
    }
  }
  return evaluate_residual<Formula>(r, bind_doubles<Formula>(values)).value;
}

template <class Formula>
constexpr LossInfo describe() {
  static_assert(Formula::parameters.size() <= kMostParameters);
  LossInfo info{.name = Formula::name,
                .family = Formula::family,
                .parameters = Formula::parameters,
                .requirement = {},
                .separable = Separable<Formula>,
                .compiles_well = CompilesWell<Formula>,
                .fewest_outputs = 1,
                .most_outputs = std::nullopt,
                .log_exp_tau = nullptr,
                .shifted_value = nullptr};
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
  if constexpr (is_function_of_residual(Formula::family)) {
    info.shifted_value = shifted_value<Formula>;
  }
  return info;
}

constexpr auto kLosses = AllLosses::map([]<class Formula>() { return describe<Formula>(); });

struct Verdict {
  bool allowed;
  const char* expectation;
};

Verdict judge(Domain domain, double value) {
  const bool in_range =
      std::abs(value) >= kSmallestMagnitude && std::abs(value) <= kLargestMagnitude;
  switch (domain) {
    case Domain::positive:
      return {in_range && value > 0, "positive (from 1e-18 to 1e18)"};
    case Domain::non_negative:
      return {value >= 0 && value <= kLargestMagnitude, "zero or positive (up to 1e18)"};
    case Domain::non_zero:
      return {in_range, "non-zero (either sign, with a magnitude from 1e-18 to 1e18)"};
    case Domain::even:
      return {value >= 2 && value <= kLargestEven && std::fmod(value, 2) == 0,
              "an even integer from 2 to 1024"};
    case Domain::flag:
      break;
  }
  return {value == 0 || value == 1, "true or false"};
}

}  // namespace

std::size_t LossInfo::index() const { return static_cast<std::size_t>(this - kLosses.data()); }

std::span<const LossInfo> all_losses() { return kLosses; }

const LossInfo& find_loss(std::string_view name) {
  for (const LossInfo& loss : kLosses) {
    if (loss.name == name) {
      return loss;
    }
  }
  std::string names;
  for (const LossInfo& loss : kLosses) {
    names.append(", ").append(loss.name);
  }
  C10_THROW_ERROR(ValueError, c10::str("unknown loss '", name, "'; the losses are ce", names));
}

void check_parameter(const LossInfo& loss, const Parameter& parameter, double value) {
  const Verdict verdict = judge(parameter.domain, value);
  TORCH_CHECK_VALUE(verdict.allowed, loss.op_name(), ": ", parameter.name, " must be ",
                    verdict.expectation, ", but got ", parameter.name, "=", format_number(value));
}

std::string format_number(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace losskit::formula
