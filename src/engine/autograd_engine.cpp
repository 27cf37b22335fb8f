// Trains any module, on any device, through autograd.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/engine.h"
#include "engine/own_generators.h"
#include "model/state.h"
#include "ops/output_layer.h"

namespace losskit::engine {
namespace {

class AutogradEngine final : public Engine {
 public:
  AutogradEngine(torch::nn::Module& module, ModuleFunctions functions, const Task& bound,
                 const TrainingLoss& trained, std::uint64_t seed)
      : Engine(bound, trained),
        module_(module),
        modes_(module),
        functions_(std::move(functions)),
        parameters_(trainable_parameters(module)),
        device_(parameters_.front().device()),
        statistics_(module.buffers()),
        batches_(task.sets.size()),
        random_(seed, 1),
        draw_(random_.bits()),
        generators_(draw_) {}
  ~AutogradEngine() override { modes_.restore(); }

  /// Every call until `resample` sees the same random numbers, so that values can be compared.
  double evaluate(std::span<const double> parameters, std::span<double> gradient) override {
    load(parameters);
    generators_.reseed(draw_);
    const double value = backward(batch_of(kTraining));
    std::vector<at::Tensor> gradients;
    gradients.reserve(parameters_.size());
    for (const at::Tensor& parameter : parameters_) {
      gradients.push_back(parameter.grad().defined() ? parameter.grad().to_dense()
                                                     : at::zeros_like(parameter));
    }
    std::ranges::copy(flatten(gradients), gradient.begin());
    return value;
  }

  std::vector<at::Tensor> parameters() override { return parameters_; }

  double backward(std::span<const std::int64_t> places) override {
    const Batch& all = batch_of(kTraining);
    const at::Tensor rows =
        at::tensor(at::IntArrayRef(places.data(), places.size()), at::kLong).to(device_);
    return backward({all.features.index_select(0, rows), all.targets.index_select(0, rows),
                     all.weights.defined() ? all.weights.index_select(0, rows) : at::Tensor()});
  }

  bool resample() override {
    draw_ = random_.bits();
    return generators_.have_drawn;
  }

  void end_step(bool moved, std::span<const double> current) override {
    // A step that is taken back must not stay in running statistics either.
    if (moved) {
      statistics_.update();
    } else {
      statistics_.restore();
      load(current);
    }
  }

  [[nodiscard]] std::vector<double> parameter_vector() const override {
    return flatten(parameters_);
  }
  void load(std::span<const double> parameters) override {
    unflatten(parameters, parameters_);
    evaluated_ = {};
  }
  [[nodiscard]] std::int64_t first_layer_size() const override {
    return functions_.first_layer_size;
  }

  double error(std::size_t set) override {
    const at::Tensor logits = logits_of(set);
    const Batch& batch = batch_of(set);
    const at::Tensor by_row =
        loss.regresses()
            ? ((logits - batch.targets).cpu() * at::tensor(task.coding.targets.scale, at::kDouble))
                  .square()
                  .mean(1)
            : (ops::favoured_class(logits) != ops::favoured_class(batch.targets))
                  .to(at::kCPU, at::kDouble);
    const auto mean = data::weighted_mean(by_row, batch.weights).item<double>();
    return loss.regresses() ? std::sqrt(mean) : mean;
  }

  double mean_loss(std::size_t set, const formula::Spec& spec) override {
    return loss_of(logits_of(set), batch_of(set), spec).item<double>();
  }

  void predict(const data::Dataset& rows, std::span<float> logits) override {
    const at::Tensor result =
        at::from_blob(logits.data(), {rows.size(), loss.layer.outputs}, at::kFloat);
    if (&rows == &task.sets[kTraining]) {
      result.copy_(logits_of(kTraining));  // they are on the device already
      return;
    }
    for (std::int64_t first = 0; first < rows.size(); first += kRowsAtOnce) {
      const data::Dataset some = rows.slice(first, kRowsAtOnce);
      result.slice(0, first, first + some.size()).copy_(infer(features_of(some)));
    }
  }

  void remember() override {
    if (remembered_) {
      remembered_->update();
    } else {
      remembered_.emplace(parameters_, module_.buffers());
    }
  }
  void recall() override {
    if (remembered_) {
      remembered_->restore();
      evaluated_ = {};
    }
  }
  void publish(torch::nn::Module& module) override { module.eval(); }

 private:
  static constexpr std::int64_t kRowsAtOnce = 4096;  // when no gradient is taken

  struct Batch {
    at::Tensor features;
    at::Tensor targets;  // coded or standardised
    at::Tensor weights;  // may be undefined
  };

  [[nodiscard]] at::Tensor features_of(const data::Dataset& rows) const {
    return functions_.prepare(rows.gather(rows.features).to(device_));
  }

  const Batch& batch_of(std::size_t set) {
    Batch& batch = batches_[set];
    if (!batch.features.defined()) {
      const data::Dataset& rows = task.sets[set];
      const at::ScalarType type = c10::promoteTypes(parameters_.front().scalar_type(), at::kFloat);
      batch = {features_of(rows), task.coded_targets(rows, type).to(device_),
               rows.weights.defined() ? rows.gather(rows.weights).to(device_, type) : at::Tensor()};
    }
    return batch;
  }

  /// A set's error and its loss share one pass.
  at::Tensor logits_of(std::size_t set) {
    if (!evaluated_.logits.defined() || evaluated_.set != set) {
      std::vector<at::Tensor> parts = batch_of(set).features.split(kRowsAtOnce);
      std::ranges::transform(parts, parts.begin(), [&](const at::Tensor& x) { return infer(x); });
      evaluated_ = {set, at::cat(parts)};
    }
    return evaluated_.logits;
  }

  at::Tensor infer(const at::Tensor& features) {
    const c10::AutoGradMode no_grad(false);
    module_.eval();
    at::Tensor logits;
    with_own_generators([&] { logits = functions_.logits(features); });
    return logits;
  }

  /// Intercepting ops costs time, so it stops once a training pass has drawn nothing.
  void with_own_generators(const std::function<void()>& action) {
    has_trained_ && !generators_.have_drawn ? action() : generators_.serve(action);
  }

  [[nodiscard]] at::Tensor loss_of(const at::Tensor& logits, const Batch& batch,
                                   const formula::Spec& spec) const {
    return mean_loss_of(loss, spec, logits.to(batch.targets.scalar_type()), batch.targets,
                        batch.weights);
  }

  double backward(const Batch& batch) {
    const c10::AutoGradMode with_grad(true);
    evaluated_ = {};
    modes_.train();
    module_.zero_grad();
    at::Tensor value;
    with_own_generators([&] {
      value = loss_of(functions_.logits(batch.features), batch, descended());
      for (const at::Tensor& parameter : parameters_) {
        if (weight_decay() > 0 && parameter.dim() > 1) {
          value = value + weight_decay() / 2 * parameter.to(value.scalar_type()).square().sum();
        }
      }
      value.backward();
    });
    has_trained_ = true;
    return value.item<double>();
  }

  struct Evaluated {
    std::size_t set = 0;
    at::Tensor logits{};
  };

  torch::nn::Module& module_;
  Modes modes_;
  ModuleFunctions functions_;
  std::vector<at::Tensor> parameters_;
  at::Device device_;
  Snapshot statistics_;
  std::optional<Snapshot> remembered_;
  std::vector<Batch> batches_;  // one for each set, from its first use
  Evaluated evaluated_;         // the last, until the parameters change
  Random random_;
  std::uint64_t draw_;
  OwnGenerators generators_;
  bool has_trained_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_autograd_engine(torch::nn::Module& module, ModuleFunctions functions,
                                             const Task& task, const TrainingLoss& loss,
                                             std::uint64_t seed) {
  return std::make_unique<AutogradEngine>(module, std::move(functions), task, loss, seed);
}

}  // namespace losskit::engine
