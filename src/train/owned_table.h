#pragma once

#include "ops/output_layer.h"
#include "train/data.h"
#include "train/fused/packed_rows.h"
#include "train/learner.h"

namespace losskit::train {

/// A Table that owns its data.
class OwnedTable {
 public:
  OwnedTable(const Examples& examples, const Task& task, const MlpImpl& model)
      : features_(as_matrix(examples.features)),
        targets_(task.output == Output::linear
                     ? as_matrix(examples.targets)
                     : ops::code_labels(examples.targets, task.outputs, task.output, at::kFloat)),
        table_{view_of(features_), view_of(targets_),
               Scaling(flatten({model.feature_mean}), flatten({model.feature_scale})),
               task.target_scaling,
               examples.weights.defined() ? examples.weights.const_data_ptr<float>() : nullptr} {}

  [[nodiscard]] const Table& table() const { return table_; }

 private:
  at::Tensor features_;
  at::Tensor targets_;
  Table table_;
};

}  // namespace losskit::train
