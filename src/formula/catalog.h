// The list of losses at run time: look-up by name, and parameter checks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "losskit/formula/evaluate.h"
#include "losskit/formula/formula.h"

namespace losskit::formula {

struct LossInfo {
  std::string_view name;
  Family family;
  std::span<const Parameter> parameters;  // the real ones come first
  std::string_view requirement;           // empty unless the loss rejects some inputs
  bool separable;
  bool compiles_well;
  std::int64_t fewest_outputs;
  std::optional<std::int64_t> most_outputs;

  /// Null unless the loss is an increasing function of LogExp.
  double (*log_exp_tau)(const Values&);
  /// ρ(r) - ρ(0) for a single residual. Null unless the loss is a function of r.
  double (*shifted_value)(double r, Values);

  /// The place in AllLosses, and so in every table made from it.
  [[nodiscard]] std::size_t index() const;
  [[nodiscard]] std::string op_name() const { return std::string(name) + "_loss"; }
};

std::span<const LossInfo> all_losses();

/// Throws c10::ValueError for an unknown name.
const LossInfo& find_loss(std::string_view name);

/// Throws c10::ValueError if the value is outside the parameter's domain.
void check_parameter(const LossInfo& loss, const Parameter& parameter, double value);

/// The shortest text that reads back as the same number.
std::string format_number(double value);

}  // namespace losskit::formula
