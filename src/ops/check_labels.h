// Checks of a classifier's labels. On a GPU they are asserts, and never wait for it.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace losskit::ops {

/// Throws c10::ValueError, naming the first row whose label the outputs cannot express. Returns
/// whether any label is the ignored one, or may be.
bool check_labels(const at::Tensor& labels, std::int64_t outputs, std::string_view caller,
                  std::optional<std::int64_t> ignored = {});

/// Checks class indices, and marks those that are not ignored. Undefined if that is all of them.
at::Tensor counted_labels(const at::Tensor& labels, std::int64_t outputs, std::int64_t ignored);

struct CountedProbabilities {
  at::Tensor probabilities;  // floating point, and 0 where they are ignored
  at::Tensor counted;        // undefined if none is ignored
};

/// Checks that each label is from 0 to 1, or ignored. Integers are converted to `type`.
CountedProbabilities counted_probabilities(const at::Tensor& labels, std::int64_t ignored,
                                           at::ScalarType type);

}  // namespace losskit::ops
