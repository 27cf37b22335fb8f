#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formula/spec.h"
#include "losskit/network.h"

namespace losskit::train {

struct OutputLayer {
  Output output;
  std::int64_t outputs;
};

/// The paper's output layer for a loss, unless the user has named one.
inline OutputLayer choose_outputs(std::string_view loss, std::int64_t classes,
                                  std::optional<Output> named) {
  const formula::LossInfo* info = formula::parse_spec(loss).loss;
  Output output = Output::tanh;
  if (info->takes_logits) {
    output = classes == 2 ? Output::sigmoid : Output::softmax;
  } else if (!info->requirement.empty()) {
    output = formula::has_term_per_sample(info->family) ? Output::softmax : Output::sigmoid;
  }
  output = named.value_or(output);
  const bool shared = classes == 2 && output != Output::softmax && info->fewest_outputs == 1;
  return {output, shared ? 1 : classes};
}

}  // namespace losskit::train
