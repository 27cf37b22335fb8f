// Loss specs such as "exp:tau=2" and "moller:alpha=0.5,beta=0".
#pragma once

#include <string>
#include <string_view>

#include "formula/catalog.h"

namespace losskit::formula {

struct Spec {
  const LossInfo* loss = nullptr;
  Values values{};
};

/// Fills in defaults and checks every parameter. Throws c10::ValueError.
Spec parse_spec(std::string_view text);

std::string format_spec(const Spec& spec);

}  // namespace losskit::formula
