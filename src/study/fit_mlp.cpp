#include "losskit/fit.h"
#include "train/data.h"
#include "train/output_choice.h"

namespace losskit {

FittedMlp fit_mlp(const at::Tensor& features, const at::Tensor& targets, const ModelOptions& shape,
                  const FitOptions& options) {
  train::check_rows(features, targets, "");
  const bool classifies =
      shape.output ? shape.output != Output::linear : !targets.is_floating_point();
  train::OutputLayer last{Output::linear, targets.numel() / targets.size(0)};
  if (classifies) {
    const at::Tensor labels = train::as_labels(targets, "targets");
    train::check_several_classes(labels);
    last = train::choose_outputs(options.loss.empty() ? "ce" : options.loss,
                                 labels.max().item<std::int64_t>() + 1, shape.output);
  }
  const Mlp model({.features = features.size(-1),
                   .hidden = shape.hidden.value_or(std::vector<std::int64_t>{16}),
                   .outputs = last.outputs,
                   .activation = shape.activation,
                   .output = last.output,
                   .initialization = shape.initialization,
                   .seed = options.seed,
                   .feature_names = shape.feature_names,
                   .class_names = shape.class_names});
  return {model, fit(model, features, targets, options)};
}

}  // namespace losskit
