// Messages in fmt's syntax, checked at compile time. No header may include this one, since headers
// are installed and fmt is a private dependency.
#pragma once

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace losskit {

/// LibTorch's types, such as shapes and devices, print through their stream operators.
template <class T>
using Printed = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;

/// Out of line, so that fmt's engine is compiled once.
std::string format_erased(fmt::string_view text, fmt::format_args arguments);

template <class... Arguments>
[[gnu::cold, gnu::noinline]] std::string formatted(fmt::format_string<Printed<Arguments>...> text,
                                                   const Arguments&... arguments) {
  [[maybe_unused]] const auto printed = []<class T>(const T& argument) -> Printed<T> {
    if constexpr (std::is_arithmetic_v<T>) {
      return argument;
    } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      return std::string(std::string_view(argument));
    } else {
      return c10::str(argument);
    }
  };
  return [&](const auto&... each) {
    return format_erased(text.get(), fmt::make_format_args(each...));
  }(printed(arguments)...);
}

}  // namespace losskit

// These become RuntimeError, ValueError and TypeError in Python.
#define LOSSKIT_CHECK(condition, ...) TORCH_CHECK(condition, ::losskit::formatted(__VA_ARGS__))
#define LOSSKIT_CHECK_VALUE(condition, ...) \
  TORCH_CHECK_VALUE(condition, ::losskit::formatted(__VA_ARGS__))
#define LOSSKIT_CHECK_TYPE(condition, ...) \
  TORCH_CHECK_TYPE(condition, ::losskit::formatted(__VA_ARGS__))
#define LOSSKIT_THROW_VALUE(...) C10_THROW_ERROR(ValueError, ::losskit::formatted(__VA_ARGS__))
