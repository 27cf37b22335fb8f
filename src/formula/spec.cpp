#include "formula/spec.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "formula/message.h"
#include "formula/names.h"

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
  LOSSKIT_THROW_VALUE("loss spec '{}': unknown parameter '{}'; {} takes {}", spec, name, loss.name,
                      names.empty() ? "none" : names);
}

}  // namespace

Spec parse_spec(std::string_view text) {
  auto [name, settings] = split_at(text, ':');
  const LossInfo& loss = find_loss(name);

  std::array<std::optional<double>, kMostParameters> given;
  const LossInfo* of_norm = loss.find(Form::norm);
  bool takes_norm = false;
  std::optional<Output> output;
  while (!settings.empty()) {
    const auto [setting, rest] = split_at(settings, ',');
    const auto [key, value] = split_at(setting, '=');
    settings = rest;
    if (key == "norm" && of_norm != nullptr) {
      const std::optional<double> flag = parse_value(value, Domain::flag);
      LOSSKIT_CHECK_VALUE(flag == 0 || flag == 1, "loss spec '{}': norm must be true or false",
                          text);
      takes_norm = flag == 1;
      continue;
    }
    if (key == "output") {
      LOSSKIT_CHECK_VALUE(!output, "loss spec '{}': output is given twice", text);
      LOSSKIT_CHECK_VALUE(value == "softmax" || value == "sigmoid" || value == "tanh",
                          "loss spec '{}': output must be softmax, sigmoid or tanh", text);
      output = parse_name<Output>(value, "output");
      continue;
    }
    const std::size_t i = find_parameter(loss, key, text);
    LOSSKIT_CHECK_VALUE(!given[i], "loss spec '{}': {} is given twice", text, key);
    given[i] = parse_value(value, loss.parameters[i].domain);
    LOSSKIT_CHECK_VALUE(given[i], "loss spec '{}': {} must be a number, but got '{}'", text, key,
                        value);
  }

  Spec spec{.loss = takes_norm ? of_norm : &loss, .output = output};
  for (std::size_t i = 0; i < loss.parameters.size(); ++i) {
    const Parameter& parameter = loss.parameters[i];
    const std::optional<double> value = given[i] ? given[i] : parameter.default_value;
    LOSSKIT_CHECK_VALUE(value, "loss spec '{}': {} is required, as in '{}:{}=2'", text,
                        parameter.name, name, parameter.name);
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
      settings += formatted(",{}={}", parameter.name, spec.values[i]);
    }
  }
  if (spec.output) {
    settings += formatted(",output={}", name_of(*spec.output));
  }
  return settings.empty() ? spec.loss->name : spec.loss->name + ":" + settings.substr(1);
}

}  // namespace losskit::formula
