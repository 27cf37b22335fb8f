#include "formula/spec.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace losskit::formula {
namespace {

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// The trimmed text before and after the first separator.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, char separator) {
  const std::size_t position = text.find(separator);
  if (position == std::string_view::npos) {
    return {trim(text), {}};
  }
  return {trim(text.substr(0, position)), trim(text.substr(position + 1))};
}

std::optional<double> parse_value(std::string_view text, Domain domain) {
  if (domain == Domain::flag && (text == "true" || text == "True")) {
    return 1;
  }
  if (domain == Domain::flag && (text == "false" || text == "False")) {
    return 0;
  }
  if (text.starts_with('+')) {
    text.remove_prefix(1);
  }
  double value = 0;
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

std::size_t find_parameter(const LossInfo& loss, std::string_view name, std::string_view spec) {
  std::string names;
  for (std::size_t i = 0; i < loss.parameters.size(); ++i) {
    if (loss.parameters[i].name == name) {
      return i;
    }
    names.append(i == 0 ? "" : ", ").append(loss.parameters[i].name);
  }
  C10_THROW_ERROR(ValueError, c10::str("loss spec '", spec, "': unknown parameter '", name, "'; ",
                                       loss.name, " takes ", names.empty() ? "none" : names));
}

}  // namespace

Spec parse_spec(std::string_view text) {
  auto [name, settings] = split_at(text, ':');
  const LossInfo& loss = find_loss(name);

  std::array<std::optional<double>, kMostParameters> given;
  const LossInfo* of_norm = loss.find(Form::norm);
  bool takes_norm = false;
  while (!settings.empty()) {
    const auto [setting, rest] = split_at(settings, ',');
    const auto [key, value] = split_at(setting, '=');
    settings = rest;
    if (key == "norm" && of_norm != nullptr) {
      const std::optional<double> flag = parse_value(value, Domain::flag);
      TORCH_CHECK_VALUE(flag == 0 || flag == 1, "loss spec '", text,
                        "': norm must be true or false");
      takes_norm = flag == 1;
      continue;
    }
    const std::size_t i = find_parameter(loss, key, text);
    TORCH_CHECK_VALUE(!given[i], "loss spec '", text, "': ", key, " is given twice");
    given[i] = parse_value(value, loss.parameters[i].domain);
    TORCH_CHECK_VALUE(given[i], "loss spec '", text, "': ", key, " must be a number, but got '",
                      value, "'");
  }

  Spec spec{.loss = takes_norm ? of_norm : &loss};
  for (std::size_t i = 0; i < loss.parameters.size(); ++i) {
    const Parameter& parameter = loss.parameters[i];
    const std::optional<double> value = given[i] ? given[i] : parameter.default_value;
    TORCH_CHECK_VALUE(value, "loss spec '", text, "': ", parameter.name, " is required, as in '",
                      name, ":", parameter.name, "=2'");
    check_parameter(loss, parameter, *value);
    spec.values[i] = *value;
  }
  return spec;
}

std::string format_spec(const Spec& spec) {
  std::string settings = spec.loss->form == Form::norm ? ",norm=true" : "";
  for (std::size_t i = 0; i < spec.loss->parameters.size(); ++i) {
    const Parameter& parameter = spec.loss->parameters[i];
    if (parameter.domain != Domain::flag || spec.values[i] != 0) {
      settings += c10::str(",", parameter.name, "=", format_number(spec.values[i]));
    }
  }
  return settings.empty() ? spec.loss->name : spec.loss->name + ":" + settings.substr(1);
}

}  // namespace losskit::formula
