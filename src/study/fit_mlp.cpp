// The calls of fit that may need a search.
#include <algorithm>

#include "losskit/fit.h"
#include "ops/on_gpu.h"
#include "study/search.h"
#include "train/data.h"
#include "train/output_choice.h"
#include "train/progress.h"

namespace losskit {
namespace {

train::OutputLayer choose_last_layer(const at::Tensor& targets, const ModelOptions& shape,
                                     const std::string& loss) {
  if (shape.output ? shape.output == Output::linear : targets.is_floating_point()) {
    return {Output::linear, targets.numel() / targets.size(0)};
  }
  const at::Tensor labels = train::as_labels(targets, "targets");
  train::check_several_classes(labels);
  const std::int64_t classes =
      std::max(labels.max().item<std::int64_t>() + 1, std::ssize(shape.class_names));
  constexpr std::int64_t kFewClasses = 100;
  TORCH_CHECK_VALUE(classes <= kFewClasses || 2 * classes <= labels.numel(), "fit: targets has ",
                    classes, " classes in ", labels.numel(),
                    " rows; for regression, give floating-point targets or a linear output");
  if (loss == train::kAutomaticLoss) {
    return train::choose_outputs("ce", classes, shape.output.value_or(Output::softmax));
  }
  return train::choose_outputs(loss.empty() ? "ce" : loss, classes, shape.output);
}

std::int64_t usual_width(std::int64_t rows) {
  if (rows < 500) {
    return 32;
  }
  return rows < 5000 ? 64 : 128;
}

/// Trains on the features' GPU if this build has kernels for it. The model comes back on the CPU.
FittedMlp fit_on_device(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
                        const FitOptions& options, const train::Planner& planner) {
  const bool needs_cpu =
      options.engine == Engine::fused || options.optimizer == Optimizer::levenberg_marquardt;
  if (ops::has_gpu_kernels(features.device()) && !needs_cpu) {
    model.ptr()->to(features.device());
  }
  FitResult result = train::fit_planned(model, features, targets, options, planner);
  model.ptr()->to(at::Device(at::kCPU));
  return {model, std::move(result)};
}

}  // namespace

FitResult fit(const Mlp& model, const at::Tensor& features, const at::Tensor& targets,
              const FitOptions& options) {
  return train::fit_planned(model, features, targets, options, studies::search);
}

FittedMlp fit_mlp(const at::Tensor& features, const at::Tensor& targets, const ModelOptions& shape,
                  const FitOptions& options) {
  train::check_rows(features, targets, "", shape.fill_missing);
  const train::OutputLayer last = choose_last_layer(targets, shape, options.loss);
  const auto make_model = [&](Activation activation) {
    return Mlp({.features = features.size(-1),
                .hidden = shape.hidden.value_or(std::vector{usual_width(features.size(0))}),
                .outputs = last.outputs,
                .activation = activation,
                .output = last.output,
                .initialization = shape.initialization,
                .seed = options.seed,
                .feature_names = shape.feature_names,
                .class_names = shape.class_names,
                .categories = shape.categories,
                .fill_missing = shape.fill_missing});
  };
  const Mlp first = make_model(shape.activation.value_or(Activation::tanh));
  if (shape.activation || !train::asks_for_search(options) || first->options().hidden.empty()) {
    return fit_on_device(first, features, targets, options, studies::search);
  }

  const Mlp second = make_model(Activation::relu);
  const auto search_with = [&](const Mlp& model, double from) {
    return train::plan_only(model, features, targets,
                            train::for_part(options, from, from + train::kShareOfSearch / 2),
                            studies::search);
  };
  const train::Recipe of_first = search_with(first, 0);
  const train::Recipe of_second = search_with(second, train::kShareOfSearch / 2);
  // ReLU units fit wrong labels more readily, so they must be clearly better.
  const bool second_wins =
      1.05 * of_second.candidates.front().score < of_first.candidates.front().score;
  const Mlp& model = second_wins ? second : first;
  const auto replay = [&](const auto&...) { return second_wins ? of_second : of_first; };
  return fit_on_device(model, features, targets, options, replay);
}

}  // namespace losskit
