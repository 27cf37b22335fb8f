// Text features arrive as codes, one column each, and the network gets an input per category.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "losskit/network.h"

namespace losskit {

struct Encoding {
  /// Throws c10::ValueError unless `categories` is empty or has an entry for each feature.
  Encoding(std::int64_t features, const Categories& categories);

  [[nodiscard]] std::int64_t inputs() const { return plain_ ? features_ : std::ssize(source); }

  /// [N, features] to [N, inputs]. A missing code gives NaN in all its inputs. Throws
  /// c10::ValueError for any other number that is no code, counting rows from `first_row`.
  [[nodiscard]] at::Tensor apply(const at::Tensor& features, std::int64_t first_row = 0) const;

  // All three are empty if no feature is text.
  std::vector<std::int64_t> counts;  // for each feature, its categories; 0 for a number
  std::vector<std::int64_t> source;  // for each input, its feature
  std::vector<std::int64_t> code;    // for each input, the code that sets it; -1 for a number

 private:
  std::int64_t features_;
  bool plain_;
};

}  // namespace losskit
