#include "engine/task.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>

#include "model/matrix.h"
#include "ops/output_layer.h"

namespace losskit::engine {

const PackedRows& Task::packed(std::size_t set) const {
  std::call_once(packed_[set].once, [&] { packed_[set].rows.pack(sets[set], coding); });
  return packed_[set].rows;
}

at::Tensor Task::coded_targets(const data::Dataset& rows, at::ScalarType type) const {
  const at::Tensor targets = rows.gather(rows.targets);
  if (rows.has_labels()) {
    return ops::code_labels(targets, coding.layer.outputs, coding.layer.output, type);
  }
  return ((targets - at::tensor(coding.targets.mean, at::kDouble)) /
          at::tensor(coding.targets.scale, at::kDouble))
      .to(type);
}

void Task::subtract_from_targets(const data::Dataset& rows, std::span<float> logits) const {
  const cpu::MatrixView targets = view_of(rows.targets);
  targets.visit([&](const auto* values) {
    for (std::int64_t output = 0; output < targets.columns; ++output) {
      const double mean = coding.targets.mean[output];
      const double inverse_scale = 1 / coding.targets.scale[output];
      std::int64_t next = output;
      for (const std::int64_t row : rows.rows) {
        const double target = (values[row * targets.columns + output] - mean) * inverse_scale;
        logits[next] = static_cast<float>(target) - logits[next];
        next += targets.columns;
      }
    }
  });
}

}  // namespace losskit::engine
