// `fit` on an Mlp, and `fit_mlp`: prepare the rows, search among recipes, and follow the best.
#include <algorithm>
#include <array>
#include <utility>

#include "data/scaling.h"
#include "formula/message.h"
#include "losskit/fit.h"
#include "model/checks.h"
#include "model/state.h"
#include "ops/on_gpu.h"
#include "select/search.h"

namespace losskit {
namespace {

/// Collects the recipes to choose among. Each is what naming its loss alone would give.
class Recipes {
 public:
  explicit Recipes(const train::Setup& setup) : setup_(setup) {}

  void add(const Mlp& model, std::string_view spec) {
    const engine::TrainingLoss loss(spec, {model->options().output, model->options().outputs});
    if (all_.empty()) {
      setup_.check_outputs(loss.layer.outputs);
    }
    if (setup_.method.optimizer == Optimizer::levenberg_marquardt) {
      engine::check_least_squares(architecture_of(*model), loss);
    }
    all_.push_back({model, coding_for(*model, loss), loss, setup_.schedule_for(loss)});
  }

  /// The last network is trained on `device`, if one is given.
  FittedMlp fit_best(std::optional<at::Device> device) {
    const select::Choice choice =
        setup_.searches() ? select::search(all_, setup_) : select::Choice{all_.front(), {}};
    const Mlp& model = choice.recipe.model;
    if (device) {
      model.ptr()->to(*device);
    }
    FitResult result =
        train::follow(choice.recipe, setup_, setup_.searches() ? select::kShareOfSearch : 0);
    result.candidates = choice.candidates;
    result.baseline_error = choice.baseline_error;
    if (device) {
      model.ptr()->to(at::Device(at::kCPU));
    }
    return {model, std::move(result)};
  }

 private:
  /// A model keeps the scaling of its first fit.
  engine::Coding coding_for(const MlpImpl& model, const engine::TrainingLoss& loss) {
    engine::Coding coding{loss.layer,
                          {flatten({model.feature_mean}), flatten({model.feature_scale})},
                          {flatten({model.target_mean}), flatten({model.target_scale})}};
    if (model.has_scaling.item<bool>()) {
      return coding;
    }
    coding.features =
        all_.empty() ? data::scale_features(setup_.training) : all_.front().coding.features;
    if (loss.regresses()) {
      const bool is_robust = engine::scales_robustly(loss, setup_.options.auto_scale);
      std::optional<Scaling>& scaling = target_scalings_[is_robust ? 1 : 0];
      if (!scaling) {
        scaling = data::scale_targets(setup_.training, is_robust);
      }
      coding.targets = *scaling;
    }
    return coding;
  }

  const train::Setup& setup_;
  std::vector<train::Recipe> all_;
  std::array<std::optional<Scaling>, 2> target_scalings_;  // plain, and robust
};

data::Format format_of(bool classifies, const Categories& categories, bool fill_missing) {
  return {classifies ? data::Targets::class_indices : data::Targets::values, &categories,
          fill_missing};
}

std::int64_t usual_width(std::int64_t rows) {
  if (rows < 500) {
    return 32;
  }
  return rows < 5000 ? 64 : 128;
}

}  // namespace

FitResult fit(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
              const FitOptions& options) {
  const MlpOptions& shape = model->options();
  LOSSKIT_CHECK_VALUE(options.output.value_or(shape.output) == shape.output,
                      "fit: an Mlp has its own output; leave out FitOptions::output");
  if (features.defined()) {
    check_width(features, shape.features);
  }
  const bool chooses = options.loss == train::kAutomaticLoss;
  const train::Setup setup(features, targets,
                           format_of(model->is_classifier(), shape.categories, shape.fill_missing),
                           options, options.tune.value_or(chooses), chooses);
  Recipes recipes(setup);
  if (chooses) {
    for (const std::string& spec : select::candidate_losses({{shape.output, shape.outputs}})) {
      recipes.add(model, spec);
    }
  } else {
    recipes.add(model,
                options.loss.empty() ? train::usual_loss(model->is_classifier()) : options.loss);
  }
  return train::guarded(*model.ptr(), [&] { return recipes.fit_best(std::nullopt).result; });
}

FittedMlp fit_mlp(const at::Tensor& features, const at::Tensor& targets, const ModelOptions& shape,
                  const FitOptions& options) {
  LOSSKIT_CHECK_VALUE(!options.output, "fit_mlp: name the output in ModelOptions, not FitOptions");
  const bool classifies = data::holds_classes(targets, shape.output);
  const bool chooses = options.loss.empty() || options.loss == train::kAutomaticLoss;
  const train::Setup setup(features, targets,
                           format_of(classifies, shape.categories, shape.fill_missing), options,
                           options.tune.value_or(true), chooses);
  constexpr std::int64_t kFewClasses = 100;
  const std::int64_t classes =
      classifies ? data::count_classes(setup.all, std::ssize(shape.class_names), kFewClasses) : 0;
  const auto layer_for = [&](std::string_view spec) {
    return classifies ? engine::choose_outputs(spec, classes, shape.output)
                      : engine::OutputLayer{Output::linear, setup.all.targets.size(1)};
  };
  const std::vector<std::string> specs =
      chooses ? select::candidate_losses(
                    classifies && !shape.output ? std::nullopt : std::optional(layer_for("ce")))
              : std::vector{options.loss};
  const std::vector<std::int64_t> hidden =
      shape.hidden.value_or(std::vector{usual_width(features.size(0))});
  std::vector<Activation> activations{shape.activation.value_or(Activation::tanh)};
  if (setup.is_tuned && !shape.activation && !hidden.empty()) {
    activations.push_back(Activation::relu);
  }

  Recipes recipes(setup);
  for (const Activation activation : activations) {
    for (const std::string& spec : specs) {
      const engine::OutputLayer last = layer_for(spec);
      recipes.add(Mlp({.features = features.size(1),
                       .hidden = hidden,
                       .outputs = last.outputs,
                       .activation = activation,
                       .output = last.output,
                       .initialization = shape.initialization,
                       .seed = options.seed,
                       .feature_names = shape.feature_names,
                       .class_names = shape.class_names,
                       .categories = shape.categories,
                       .fill_missing = shape.fill_missing}),
                  spec);
    }
  }
  FittedMlp fitted =
      recipes.fit_best(ops::has_gpu_kernels(features.device()) && !engine::demands_fused(options)
                           ? std::optional(features.device())
                           : std::nullopt);
  fitted.model->zero_grad();
  return fitted;
}

}  // namespace losskit
