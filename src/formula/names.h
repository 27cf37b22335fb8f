// Enumerations by name, for the interfaces that take text.
#pragma once

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "losskit/network.h"
#include "losskit/optimizer.h"

namespace losskit {

/// Specialised with the enumerators' names, in order.
template <class Enum>
inline constexpr std::array<std::string_view, 0> kNames{};

template <>
inline constexpr std::array kNames<Activation>{"tanh", "sigmoid", "relu", "gelu"};
template <>
inline constexpr std::array kNames<Output>{"softmax", "sigmoid", "tanh", "linear"};
template <>
inline constexpr std::array kNames<Initialization>{"scaled", "small", "nguyen_widrow"};
template <>
inline constexpr std::array kNames<Optimizer>{"automatic", "adaptive", "lbfgs",
                                              "levenberg_marquardt", "adam"};

template <class Enum>
std::string_view name_of(Enum value) {
  return kNames<Enum>.at(static_cast<std::size_t>(value));
}

/// Throws c10::ValueError, naming the argument and what is allowed.
template <class Enum>
Enum parse_name(std::string_view name, std::string_view argument) {
  for (std::size_t i = 0; i < kNames<Enum>.size(); ++i) {
    if (name == kNames<Enum>[i]) {
      return static_cast<Enum>(i);
    }
  }
  C10_THROW_ERROR(ValueError, c10::str(argument, " must be one of '",
                                       c10::Join("', '", kNames<Enum>), "', but got '", name, "'"));
}

template <class Enum>
std::optional<Enum> parse_if_given(std::optional<std::string_view> name,
                                   std::string_view argument) {
  return name ? std::optional(parse_name<Enum>(*name, argument)) : std::nullopt;
}

}  // namespace losskit
