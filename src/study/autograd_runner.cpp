#include "study/autograd_runner.h"

#include <c10/core/InferenceMode.h>

#include <memory>

#include "study/host_descent.h"
#include "train/learner.h"

namespace losskit::studies {
namespace {

Mlp make_model(const Architecture& architecture, const Scaling& scaling, at::Device device) {
  const std::vector<std::int64_t>& widths = architecture.widths;
  Mlp model({.features = widths.front(),
             .hidden = {widths.begin() + 1, widths.end() - 1},
             .outputs = widths.back(),
             .activation = architecture.activation,
             .output = architecture.output,
             .seed = 0,
             .fill_missing = true});
  train::unflatten(scaling.mean, {model->feature_mean});
  train::unflatten(scaling.scale, {model->feature_scale});
  model->to(device);
  return model;
}

/// A learner holds out one set of rows, so a second one on the same model has the validation rows.
class AutogradOnSplit {
 public:
  AutogradOnSplit(const Plan& plan, const Candidate& candidate, const Split& split,
                  const at::Tensor& features)
      : model_(make_model(candidate.architecture, split.table().feature_scaling, plan.device)),
        task_{.training = {features, plan.targets, split.training()},
              .validation = {features, plan.targets, split.test()},
              .output = candidate.architecture.output,
              .outputs = candidate.architecture.widths.back(),
              .loss = candidate.loss,
              .target_scaling = split.table().target_scaling},
        validation_task_(task_) {
    validation_task_.training.rows.clear();
    validation_task_.validation.rows = split.validation();
    const train::ModuleFunctions functions{
        [this](const at::Tensor& x) { return model_->scale_inputs(x); },
        [this](const at::Tensor& x) { return model_->apply_layers(x); }};
    learner_ = train::make_autograd_learner(*model_, functions, task_, 0);
    validator_ = train::make_autograd_learner(*model_, functions, validation_task_, 0);
  }

  train::Objective& objective() { return learner_->objective(); }
  void set_loss(const formula::Spec& spec) { learner_->set_loss(spec); }
  double validation_error() { return validator_->validate().error; }
  double test_error() { return learner_->validate().error; }
  std::vector<float> residuals(std::span<const double> parameters) {
    learner_->load(parameters);
    return learner_->residuals(train::all_rows(std::ssize(task_.training.rows)));
  }

 private:
  Mlp model_;
  train::Task task_;
  train::Task validation_task_;
  std::unique_ptr<train::Learner> learner_;
  std::unique_ptr<train::Learner> validator_;
};

}  // namespace

Outcome AutogradRunner::train(NetworkId id, std::span<EpochRecord> records,
                              const std::function<bool()>& keep_going) {
  const c10::InferenceMode with_autograd(false);
  if (!features_.defined()) {
    features_ = plan_.features.to(plan_.device);
  }
  split_.draw(id);
  AutogradOnSplit network(plan_, plan_.candidates[id.candidate], split_, features_);
  return HostDescent(plan_, id, network, records, keep_going).train();
}

}  // namespace losskit::studies
