// Trains a float32 Mlp on the CPU with the fused engine.
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>

#include "train/fused/network.h"
#include "train/learner.h"
#include "train/owned_table.h"

namespace losskit::train {
namespace {

class FusedLearner final : public Learner {
 public:
  FusedLearner(MlpImpl& model, const Task& task)
      : model_(model),
        task_(task),
        training_table_(task.training, task, model),
        network_(architecture_of(model), task.loss, packed_),
        parameters_(at::tensor(flatten(model.parameters()), at::kDouble)) {
    network_.set_weight_decay(task.weight_decay);
    parameters_.mutable_grad() = at::zeros_like(parameters_);
    if (!task.validation.rows.empty()) {
      validation_.pack(OwnedTable(task.validation, task, model).table(), task.validation.rows);
    }
  }

  Objective& objective() override {
    packed_.pack(training_table_.table(), task_.training.rows);
    return network_;
  }

  [[nodiscard]] std::vector<double> parameter_vector() const override {
    return flatten({parameters_});
  }
  [[nodiscard]] std::vector<at::Tensor> parameters() const override { return {parameters_}; }

  void load(std::span<const double> parameters) override {
    std::ranges::copy(parameters, values_of(parameters_).begin());
  }

  double backward(std::span<const std::int64_t> batch) override {
    pack(batch, packed_);
    return network_.evaluate(values_of(parameters_), values_of(parameters_.grad()));
  }

  void set_loss(const formula::Spec& spec) override { network_.set_loss(spec); }

  std::vector<float> residuals(std::span<const std::int64_t> places) override {
    PackedRows rows;
    pack(places, rows);
    network_.load(values_of(parameters_));
    return network_.residuals(rows);
  }

  Score validate() override {
    network_.load(values_of(parameters_));
    return {network_.error(validation_, task_.target_scaling), network_.loss(validation_)};
  }

  void publish() override { unflatten(values_of(parameters_), model_.parameters()); }

 private:
  void pack(std::span<const std::int64_t> places, PackedRows& packed) {
    batch_rows_.clear();
    for (const std::int64_t place : places) {
      batch_rows_.push_back(task_.training.rows[place]);
    }
    packed.pack(training_table_.table(), batch_rows_);
  }

  static std::span<double> values_of(const at::Tensor& vector) {
    return {vector.data_ptr<double>(), static_cast<std::size_t>(vector.numel())};
  }

  MlpImpl& model_;
  const Task& task_;
  OwnedTable training_table_;
  PackedRows packed_;  // all training rows, or the current batch
  PackedRows validation_;
  Rows batch_rows_;
  FusedNetwork network_;
  at::Tensor parameters_;
};

}  // namespace

std::unique_ptr<Learner> make_fused_learner(MlpImpl& model, const Task& task) {
  return std::make_unique<FusedLearner>(model, task);
}

}  // namespace losskit::train
