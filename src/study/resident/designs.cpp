#include "study/resident/designs.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "study/resident/chip_layout.h"
#include "train/data.h"

namespace losskit::studies::resident {
namespace {

at::Tensor as_columns(const at::Tensor& matrix, at::Device device) {
  return matrix.t().to(at::kFloat).contiguous().to(device);
}

/// Centred on the median, which an outlier cannot drag away from the other values.
DeviceMatrix upload_numbers(const at::Tensor& matrix, at::Device device) {
  Scaling reference(train::view_of(matrix), train::all_rows(matrix.size(0)));
  const at::Tensor centre = std::get<0>(matrix.nanmedian(0)).nan_to_num(0).to(at::kDouble);
  std::copy_n(centre.const_data_ptr<double>(), centre.numel(), reference.mean.begin());
  const at::Tensor scale = at::tensor(reference.scale, at::kDouble);
  return {reference, as_columns((matrix - centre) / scale, device)};
}

DeviceMatrix upload_targets(const Candidate& candidate, at::Device device) {
  return candidate.architecture.output == Output::linear
             ? upload_numbers(candidate.targets, device)
             : DeviceMatrix{Scaling(candidate.targets.size(1)),
                            as_columns(candidate.targets, device)};
}

}  // namespace

at::Tensor upload(const void* data, std::size_t bytes, at::Device device) {
  return at::from_blob(const_cast<void*>(data), static_cast<std::int64_t>(bytes), at::kByte)
      .to(device, at::kByte, /*non_blocking=*/false, /*copy=*/true);
}

Designs::Designs(const Plan& plan, std::size_t most_shared_bytes)
    : features_(upload_numbers(plan.features, plan.device)) {
  for (const Candidate& candidate : plan.candidates) {
    const std::size_t index = targets_.size();
    const auto shares_targets = [&](const Candidate& other) {
      return other.targets.is_same(candidate.targets);
    };
    const std::size_t first =
        std::ranges::find_if(plan.candidates, shares_targets) - plan.candidates.begin();
    targets_.push_back(first < index ? targets_[first] : upload_targets(candidate, plan.device));

    Design& design = on_host_.emplace_back();
    const Architecture& architecture = candidate.architecture;
    const std::optional<ChipLayout> layout = lay_out(architecture, most_shared_bytes);
    if (!layout) {
      continue;
    }
    products_.push_back(upload(list_products(*layout), plan.device));
    const formula::LossInfo& loss = *candidate.loss.descended.loss;
    design = {.layout = *layout,
              .products = static_cast<const Product*>(products_.back().const_data_ptr()),
              .targets = targets_.back().columns.const_data_ptr<float>(),
              .activation = architecture.activation,
              .output = architecture.output,
              .loss_takes = loss.takes_logits ? Output::linear : architecture.output,
              .loss = static_cast<int>(loss.index()),
              .term_width = candidate.loss.term_per_output ? 1 : layout->outputs,
              .pooled = candidate.loss.tau() != 0,
              .schedule = plan.schedule(static_cast<std::int64_t>(index))};
  }
  on_device_ = upload(on_host_, plan.device);
}

}  // namespace losskit::studies::resident
