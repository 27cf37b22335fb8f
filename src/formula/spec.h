// Loss specs such as "exp:tau=2", "moller:alpha=0.5,beta=0" and "mse:output=softmax".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formula/catalog.h"
#include "losskit/network.h"

namespace losskit::formula {

struct Spec {
  const LossInfo* loss = nullptr;
  Values values{};
  /// The activation of the outputs that the loss is to take, if the spec names one.
  std::optional<Output> output{};
};

/// Fills in defaults and checks every parameter. Throws c10::ValueError.
Spec parse_spec(std::string_view text);

std::string format_spec(const Spec& spec);

}  // namespace losskit::formula
