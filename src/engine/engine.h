// An engine binds a network to a Task, and computes its loss, gradient and errors. The fused engine
// runs an Mlp in the CPU's kernels. The autograd engine runs any module on any device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/task.h"
#include "losskit/fit.h"
#include "model/architecture.h"
#include "optim/objective.h"

namespace losskit::engine {

/// It has current parameters, which `evaluate` and `load` set. Its vectors hold those that are
/// trained, in the module's order. The task must outlive it.
class Engine : public optim::Objective, public optim::BatchObjective {
 public:
  Engine(const Task& bound, const TrainingLoss& trained) : task(bound), loss(trained) {}

  /// Sets the parameters of the loss that is descended, and the decay to add to it.
  void set_objective(const formula::Values& values, double weight_decay) {
    values_ = values;
    weight_decay_ = weight_decay;
  }
  /// Draws the network's random numbers, such as dropout's, afresh for `evaluate`. Returns whether
  /// that changes the objective.
  virtual bool resample() { return false; }
  /// After a full-batch step, which has either `moved` to the last parameters evaluated or stayed.
  virtual void end_step(bool moved, std::span<const double> current) = 0;

  [[nodiscard]] virtual std::vector<double> parameter_vector() const = 0;
  virtual void load(std::span<const double> parameters) = 0;
  /// How many of the vector's first entries are the weights of an Mlp's first layer.
  [[nodiscard]] virtual std::int64_t first_layer_size() const = 0;

  /// The fraction misclassified, or the root mean square error in the target's units.
  virtual double error(std::size_t set) = 0;
  /// Without the decay. The loss has the same kind of terms as the one that is descended.
  virtual double mean_loss(std::size_t set, const formula::Spec& spec) = 0;
  /// Writes the logits [rows, outputs] of any rows, which need not be one of the task's sets.
  virtual void predict(const data::Dataset& rows, std::span<float> logits) = 0;

  /// Keeps a copy of the parameters and of running statistics, for `recall`.
  virtual void remember() = 0;
  virtual void recall() = 0;
  /// Leaves the module that this engine stands for ready to predict with the current parameters.
  virtual void publish(torch::nn::Module& module) = 0;

  const Task& task;
  const TrainingLoss loss;

 protected:
  [[nodiscard]] formula::Spec descended() const { return {loss.descended.loss, values_}; }
  [[nodiscard]] double weight_decay() const { return weight_decay_; }

 private:
  formula::Values values_ = loss.descended.values;
  double weight_decay_ = 0;
};

/// Several may run at once, on one task too.
std::unique_ptr<Engine> make_fused_engine(const Architecture& architecture, const Task& task,
                                          const TrainingLoss& loss,
                                          std::span<const double> parameters);

struct ModuleFunctions {
  /// Applied once to the features.
  std::function<at::Tensor(const at::Tensor&)> prepare;
  std::function<at::Tensor(const at::Tensor&)> logits;
  std::int64_t first_layer_size = 0;
};

/// It trains the module's own parameters, so a module has one at a time.
std::unique_ptr<Engine> make_autograd_engine(torch::nn::Module& module, ModuleFunctions functions,
                                             const Task& task, const TrainingLoss& loss,
                                             std::uint64_t seed);

/// Only the fused engine has Levenberg-Marquardt.
inline bool demands_fused(const FitOptions& options) {
  return options.engine == losskit::Engine::fused ||
         options.optimizer == Optimizer::levenberg_marquardt;
}

/// Whether the fused engine is to train this Mlp alone, with so many rows in a step; or, with none
/// given, as one of the many networks of a search. Throws c10::ValueError if the options demand an
/// engine that cannot.
bool chooses_fused(const MlpImpl& model, const FitOptions& options,
                   std::optional<std::int64_t> rows_per_step);

/// Throws c10::ValueError unless Levenberg-Marquardt can train this network with this loss.
void check_least_squares(const Architecture& architecture, const TrainingLoss& loss);

/// Starts at `parameters`. The autograd engine gives the model the task's scaling.
std::unique_ptr<Engine> make_engine(bool fused, MlpImpl& model, const Task& task,
                                    const TrainingLoss& loss, std::span<const double> parameters);

}  // namespace losskit::engine
