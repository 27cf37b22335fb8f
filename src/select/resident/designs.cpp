#include "select/resident/designs.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "data/scaling.h"
#include "ops/output_layer.h"
#include "select/resident/chip_layout.h"

namespace losskit::select::resident {
namespace {

at::Tensor as_columns(const at::Tensor& matrix, at::Device device) {
  return matrix.t().to(at::kFloat).contiguous().to(device);
}

/// Centred on the median, which an outlier cannot drag away from the other values.
DeviceMatrix upload_numbers(const at::Tensor& matrix, Scaling reference, at::Device device) {
  const at::Tensor centre = std::get<0>(matrix.nanmedian(0)).nan_to_num(0).to(at::kDouble);
  std::copy_n(centre.const_data_ptr<double>(), centre.numel(), reference.mean.begin());
  const at::Tensor scale = at::tensor(reference.scale, at::kDouble);
  return {reference, as_columns((matrix - centre) / scale, device)};
}

DeviceMatrix upload_targets(const Plan& plan, engine::OutputLayer layer) {
  const at::Tensor& targets = plan.dataset.targets;
  if (layer.output == Output::linear) {
    return upload_numbers(targets, data::scale_targets(plan.dataset, false), plan.device);
  }
  return {
      Scaling(layer.outputs),
      as_columns(ops::code_labels(targets, layer.outputs, layer.output, at::kFloat), plan.device)};
}

}  // namespace

at::Tensor upload(const void* data, std::size_t bytes, at::Device device) {
  return at::from_blob(const_cast<void*>(data), static_cast<std::int64_t>(bytes), at::kByte)
      .to(device, at::kByte, /*non_blocking=*/false, /*copy=*/true);
}

Designs::Designs(const Plan& plan, std::size_t most_shared_bytes)
    : features_(
          upload_numbers(plan.dataset.features, data::scale_features(plan.dataset), plan.device)) {
  for (const Entrant& entrant : plan.entrants) {
    const std::size_t index = targets_.size();
    const auto shares_targets = [&](const Entrant& other) {
      return other.loss.layer == entrant.loss.layer;
    };
    const std::size_t first =
        std::ranges::find_if(plan.entrants, shares_targets) - plan.entrants.begin();
    targets_.push_back(first < index ? targets_[first] : upload_targets(plan, entrant.loss.layer));

    Design& design = on_host_.emplace_back();
    const Architecture& architecture = entrant.architecture;
    const std::optional<ChipLayout> layout = lay_out(architecture, most_shared_bytes);
    if (!layout) {
      continue;
    }
    products_.push_back(upload(list_products(*layout), plan.device));
    const formula::LossInfo& loss = *entrant.loss.descended.loss;
    design = {.layout = *layout,
              .products = static_cast<const Product*>(products_.back().const_data_ptr()),
              .targets = targets_.back().columns.const_data_ptr<float>(),
              .activation = architecture.activation,
              .output = architecture.output,
              .loss_takes = loss.takes_logits ? Output::linear : architecture.output,
              .loss = static_cast<int>(loss.index()),
              .term_width = entrant.loss.term_per_output ? 1 : layout->outputs,
              .pooled = entrant.loss.is_pooled(),
              .schedule = entrant.schedule};
  }
  on_device_ = upload(on_host_, plan.device);
}

}  // namespace losskit::select::resident
