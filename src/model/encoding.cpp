#include "model/encoding.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include <algorithm>

#include "formula/message.h"

namespace losskit {

Encoding::Encoding(std::int64_t features, const Categories& categories)
    : features_(features),
      plain_(std::ranges::all_of(categories, &std::vector<std::string>::empty)) {
  LOSSKIT_CHECK_VALUE(categories.empty() || std::ssize(categories) == features,
                      "categories has {} entries, but there are {} features", categories.size(),
                      features);
  for (std::int64_t feature = 0; !plain_ && feature < features; ++feature) {
    const std::int64_t count = counts.emplace_back(std::ssize(categories[feature]));
    for (std::int64_t each = count == 0 ? -1 : 0; each < count; ++each) {
      source.push_back(feature);
      code.push_back(each);
    }
  }
}

at::Tensor Encoding::apply(const at::Tensor& features, std::int64_t first_row) const {
  if (plain_) {
    return features;
  }
  const at::Tensor x = features.is_floating_point() ? features : features.to(at::kDouble);
  const auto as_tensor = [&](const std::vector<std::int64_t>& values) {
    return at::tensor(values, at::kLong).to(x.device());
  };
  const at::Tensor limits = as_tensor(counts);
  const at::Tensor wrong = ((limits > 0) & ((x < 0) | (x >= limits) | (x > x.floor()))).nonzero();
  LOSSKIT_CHECK_VALUE(
      wrong.size(0) == 0, "features has no category's code in row {}, column {} (counting from 0)",
      first_row + wrong[0][0].item<std::int64_t>(), wrong[0][1].item<std::int64_t>());
  const at::Tensor picked = x.index_select(1, as_tensor(source));
  const at::Tensor codes = as_tensor(code);
  return at::where((codes < 0) | picked.isnan(), picked, picked == codes);
}

}  // namespace losskit
