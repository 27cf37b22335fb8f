// Trains any module, on any device, through autograd.
#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "ops/loss_ops.h"
#include "ops/output_layer.h"
#include "train/learner.h"
#include "train/modes.h"
#include "train/sample_weights.h"

namespace losskit::train {
namespace {

at::Tensor index_tensor(std::span<const std::int64_t> rows, at::Device device) {
  return at::tensor(at::IntArrayRef(rows.data(), rows.size()), at::kLong).to(device);
}

/// Lends a device's default generator to training, and gives it back as it was.
class BorrowedGenerator {
 public:
  explicit BorrowedGenerator(at::Device device)
      : generator_(at::globalContext().defaultGenerator(device)), original_(state()) {}
  ~BorrowedGenerator() {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_state(original_);
  }
  BorrowedGenerator(const BorrowedGenerator&) = delete;
  BorrowedGenerator& operator=(const BorrowedGenerator&) = delete;

  void seed(std::uint64_t seed) {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_current_seed(seed);
  }

  at::Tensor state() {
    const std::scoped_lock lock(generator_.mutex());
    return generator_.get_state();
  }

 private:
  at::Generator generator_;
  at::Tensor original_;
};

class AutogradLearner final : public Learner, public Objective {
 public:
  AutogradLearner(torch::nn::Module& module, ModuleFunctions functions, const Task& task,
                  std::uint64_t seed)
      : module_(module),
        modes_(module),
        functions_(std::move(functions)),
        task_(task),
        spec_(task.loss.descended),
        parameters_(trainable_parameters(module)),
        options_(parameters_.front().options()),
        target_scale_(at::tensor(task.target_scaling.scale, at::kDouble)),
        training_(prepare(task.training)),
        validation_(prepare(task.validation)),
        generator_(options_.device()),
        random_(seed, 1),
        draw_(random_.bits()) {
    generator_.seed(draw_);
  }

  Objective& objective() override { return *this; }

  /// Every call until `resample` sees the same random numbers, so that values can be compared.
  double evaluate(std::span<const double> parameters, std::span<double> gradient) override {
    load(parameters);
    if (is_random_.value_or(true)) {
      generator_.seed(draw_);
    }
    const at::Tensor before = is_random_ ? at::Tensor() : generator_.state();
    const double value = backward(training_);
    if (!is_random_) {
      is_random_ = !before.equal(generator_.state());
    }
    std::vector<at::Tensor> gradients;
    gradients.reserve(parameters_.size());
    for (const at::Tensor& parameter : parameters_) {
      gradients.push_back(parameter.grad().defined() ? parameter.grad().to_dense()
                                                     : at::zeros_like(parameter));
    }
    std::ranges::copy(flatten(gradients), gradient.begin());
    return value;
  }

  bool resample() override {
    draw_ = random_.bits();
    return is_random_.value_or(false);
  }

  [[nodiscard]] std::vector<double> parameter_vector() const override {
    return flatten(parameters_);
  }
  void load(std::span<const double> parameters) override { unflatten(parameters, parameters_); }
  [[nodiscard]] std::vector<at::Tensor> parameters() const override { return parameters_; }
  [[nodiscard]] std::vector<at::Tensor> buffers() const override { return module_.buffers(); }

  double backward(std::span<const std::int64_t> batch) override { return backward(select(batch)); }

  void set_loss(const formula::Spec& spec) override { spec_ = spec; }

  std::vector<float> residuals(std::span<const std::int64_t> places) override {
    const c10::AutoGradMode no_grad(false);
    module_.eval();
    const Batch batch = select(places);
    const at::Tensor r =
        (batch.targets - functions_.logits(batch.features)).to(at::kCPU, at::kFloat).contiguous();
    return {r.const_data_ptr<float>(), r.const_data_ptr<float>() + r.numel()};
  }

  Score validate() override {
    const c10::AutoGradMode no_grad(false);
    module_.eval();
    const at::Tensor logits = functions_.logits(validation_.features);
    const at::Tensor& targets = validation_.targets;
    const at::Tensor by_row =
        task_.output == Output::linear
            ? ((logits - targets).cpu() * target_scale_).square().mean(1)
            : (ops::favoured_class(logits) != ops::favoured_class(targets)).cpu().to(at::kDouble);
    const auto error = weighted_mean(by_row, validation_.weights).item<double>();
    return {task_.output == Output::linear ? std::sqrt(error) : error,
            loss(logits, validation_).item<double>()};
  }

  void publish() override { module_.eval(); }

 private:
  struct Batch {
    at::Tensor features;
    at::Tensor targets;  // coded or standardised
    at::Tensor weights;  // may be undefined
  };

  [[nodiscard]] Batch select(std::span<const std::int64_t> places) const {
    const at::Tensor rows = index_tensor(places, options_.device());
    return {training_.features.index_select(0, rows), training_.targets.index_select(0, rows),
            training_.weights.defined() ? training_.weights.index_select(0, rows) : at::Tensor()};
  }

  static std::vector<at::Tensor> trainable_parameters(const torch::nn::Module& module) {
    std::vector<at::Tensor> trainable;
    for (const at::Tensor& parameter : module.parameters()) {
      const auto is_same = [&](const at::Tensor& other) { return other.is_same(parameter); };
      if (parameter.requires_grad() && std::ranges::none_of(trainable, is_same)) {
        trainable.push_back(parameter);
      }
    }
    TORCH_CHECK_VALUE(!trainable.empty(), "fit: the model has no parameter that requires grad");
    return trainable;
  }

  [[nodiscard]] Batch prepare(const Examples& examples) const {
    if (examples.rows.empty()) {
      return {};
    }
    const auto select = [&](const at::Tensor& all) {
      const bool whole = std::ssize(examples.rows) == all.size(0);
      return whole ? all.detach()
                   : all.detach().index_select(0, index_tensor(examples.rows, all.device()));
    };
    const at::ScalarType type = c10::promoteTypes(options_.dtype().toScalarType(), at::kFloat);
    return {functions_.prepare(select(examples.features).to(options_.device())),
            code_targets(task_, select(examples.targets), type).to(options_.device()),
            examples.weights.defined() ? select(examples.weights).to(options_.device(), type)
                                       : at::Tensor()};
  }

  [[nodiscard]] at::Tensor loss(const at::Tensor& logits, const Batch& batch) const {
    const at::Tensor wide = logits.to(batch.targets.scalar_type());
    at::Tensor weights = batch.weights;
    if (weights.defined() && task_.loss.term_per_output) {
      weights = weights.unsqueeze(1).expand_as(wide);
    }
    if (task_.loss.tau() != 0 && task_.loss.term_per_output) {
      // log_exp stands in for an element loss, so each element is a sample.
      return ops::call_spec(spec_, ops::activate(wide, task_.output).reshape({-1, 1}),
                            batch.targets.reshape({-1, 1}),
                            {.weight = weights.defined() ? weights.flatten() : weights});
    }
    const at::Tensor mean = ops::loss_of_logits(wide, batch.targets, spec_, task_.output, weights);
    // As in the fused engine, a light mini-batch counts for less.
    return weights.defined() && task_.loss.tau() == 0 ? mean * batch.weights.mean() : mean;
  }

  double backward(const Batch& batch) {
    const c10::AutoGradMode with_grad(true);
    modes_.train();
    module_.zero_grad();
    at::Tensor value = loss(functions_.logits(batch.features), batch);
    for (const at::Tensor& parameter : parameters_) {
      if (task_.weight_decay > 0 && parameter.dim() > 1) {
        value = value + task_.weight_decay / 2 * parameter.to(value.scalar_type()).square().sum();
      }
    }
    value.backward();
    return value.item<double>();
  }

  torch::nn::Module& module_;
  Modes modes_;
  ModuleFunctions functions_;
  const Task& task_;
  formula::Spec spec_;
  std::vector<at::Tensor> parameters_;
  at::TensorOptions options_;
  at::Tensor target_scale_;
  Batch training_;
  Batch validation_;
  BorrowedGenerator generator_;
  Random random_;
  std::uint64_t draw_;
  std::optional<bool> is_random_;  // known after the first evaluation
};

}  // namespace

std::unique_ptr<Learner> make_autograd_learner(torch::nn::Module& module, ModuleFunctions functions,
                                               const Task& task, std::uint64_t seed) {
  return std::make_unique<AutogradLearner>(module, std::move(functions), task, seed);
}

}  // namespace losskit::train
