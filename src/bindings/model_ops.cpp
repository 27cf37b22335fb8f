// The private ops behind Python's `fit`, `load` and `Model`.
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <cstring>

#include "bindings/callbacks.h"
#include "formula/names.h"
#include "losskit/fit.h"
#include "losskit/torchscript.h"
#include "model/archive.h"
#include "model/encoding.h"
#include "model/inference.h"
#include "ops/registration.h"

namespace losskit {

template <>
inline constexpr std::array kNames<StopReason>{"epochs", "patience", "cancelled"};

namespace bindings {
namespace {

using Names = std::vector<std::string>;
using OptionalTensor = std::optional<at::Tensor>;

struct Network : torch::CustomClassHolder {
  /// Predictions carry no graph; a user who wants gradients takes the plain module.
  explicit Network(Mlp trained) : mlp(std::move(trained)) {
    for (const at::Tensor& parameter : mlp->parameters()) {
      parameter.requires_grad_(false);
    }
  }

  Mlp mlp;
};

using Handle = c10::intrusive_ptr<Network>;

template <class Field>
at::Tensor curve_of(const FitResult& result, Field Epoch::* field) {
  std::vector<Field> values;
  values.reserve(result.history.size());
  for (const Epoch& epoch : result.history) {
    values.push_back(epoch.*field);
  }
  return at::tensor(values, at::kDouble);
}

c10::impl::GenericDict make_dict() {
  return c10::impl::GenericDict(c10::StringType::get(), c10::AnyType::get());
}

c10::IValue as_report(const FitResult& result) {
  const c10::impl::GenericList candidates(c10::AnyType::get());
  for (const LossCandidate& candidate : result.candidates) {
    const auto row = make_dict();
    row.insert("loss", candidate.loss);
    row.insert("weight_decay", candidate.weight_decay);
    row.insert("score", candidate.score);
    row.insert("error", candidate.error);
    row.insert("trimmed_error", candidate.trimmed_error);
    candidates.push_back(row);
  }
  const auto report = make_dict();
  report.insert("loss", result.loss);
  report.insert("weight_decay", result.weight_decay);
  report.insert("candidates", candidates);
  report.insert("baseline_error", result.baseline_error);
  report.insert("set_aside", at::tensor(result.set_aside, at::kDouble));
  report.insert("row_weights", result.row_weights);
  report.insert("training_loss", curve_of(result, &Epoch::training_loss));
  report.insert("validation_loss", curve_of(result, &Epoch::validation_loss));
  report.insert("validation_error", curve_of(result, &Epoch::validation_error));
  report.insert("best_epoch", result.best_epoch);
  report.insert("stop_reason", std::string(name_of(result.stop_reason)));
  return report;
}

std::tuple<Handle, c10::IValue> fit_op(
    const at::Tensor& features, const at::Tensor& targets,
    std::optional<std::vector<std::int64_t>> hidden, std::optional<std::string_view> activation,
    std::optional<std::string_view> output, std::string_view initialization, Names feature_names,
    Names class_names, Categories categories, bool fill_missing, std::string loss,
    std::string_view optimizer, std::int64_t epochs, std::optional<std::int64_t> batch_size,
    std::optional<double> learning_rate, double validation_fraction,
    const OptionalTensor& validation_features, const OptionalTensor& validation_targets,
    std::int64_t patience, bool narrow_gradually, bool auto_scale,
    std::optional<double> weight_decay, const OptionalTensor& sample_weight,
    std::vector<double> class_weight, bool balance_classes, const OptionalTensor& groups, bool tune,
    std::int64_t seed) {
  const FittedMlp fitted =
      fit_mlp(features, targets,
              {.hidden = std::move(hidden),
               .activation = parse_if_given<Activation>(activation, "activation"),
               .output = parse_if_given<Output>(output, "output"),
               .initialization = parse_name<Initialization>(initialization, "initialization"),
               .feature_names = std::move(feature_names),
               .class_names = std::move(class_names),
               .categories = std::move(categories),
               .fill_missing = fill_missing},
              {.loss = std::move(loss),
               .epochs = epochs,
               .optimizer = parse_name<Optimizer>(optimizer, "optimizer"),
               .narrow_gradually = narrow_gradually,
               .auto_scale = auto_scale,
               .weight_decay = weight_decay,
               .sample_weight = sample_weight.value_or(at::Tensor()),
               .class_weight = std::move(class_weight),
               .balance_classes = balance_classes,
               .groups = groups.value_or(at::Tensor()),
               .tune = tune,
               .batch_size = batch_size,
               .learning_rate = learning_rate,
               .validation_fraction = validation_fraction,
               .validation_features = validation_features.value_or(at::Tensor()),
               .validation_targets = validation_targets.value_or(at::Tensor()),
               .patience = patience,
               .seed = static_cast<std::uint64_t>(seed),
               .on_progress = report_to_python});
  return {c10::make_intrusive<Network>(fitted.model), as_report(fitted.result)};
}

c10::Dict<std::string, at::Tensor> state_of(const Handle& self) {
  c10::Dict<std::string, at::Tensor> state;  // NOLINT(misc-const-correctness)
  for (const auto& tensors : {self->mlp->named_parameters(), self->mlp->named_buffers()}) {
    for (const auto& entry : tensors) {
      state.insert(entry.key(), entry.value());
    }
  }
  const Encoding encoding(self->mlp->options().features, self->mlp->options().categories);
  state.insert("input_source", at::tensor(encoding.source, at::kLong));
  state.insert("input_code", at::tensor(encoding.code, at::kLong));
  return state;
}

/// As a tensor, since Python would take a string for UTF-8.
at::Tensor to_bytes(const Handle& self) {
  const std::string archive = to_archive(*self->mlp);
  at::Tensor bytes = at::empty({std::ssize(archive)}, at::kByte);
  std::memcpy(bytes.data_ptr(), archive.data(), archive.size());
  return bytes;
}

Handle from_bytes(const at::Tensor& bytes) {
  return c10::make_intrusive<Network>(
      from_archive({static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()}));
}

Handle load(std::string_view path) { return c10::make_intrusive<Network>(load_torchscript(path)); }

}  // namespace

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  using Self = const Handle&;
  library.class_<Network>("Network")
      .def("forward", [](Self self, const at::Tensor& x) { return self->mlp->forward(x); })
      .def("forward_in_float64",
           [](Self self, const at::Tensor& x) {
             return outputs_of(*self->mlp, self->mlp->logits(x).to(at::kDouble));
           })
      .def("predict", [](Self self, const at::Tensor& x) { return self->mlp->predict(x); })
      .def("save", [](Self self, const std::string& path) { save_torchscript(self->mlp, path); })
      .def("feature_names", [](Self self) { return self->mlp->options().feature_names; })
      .def("class_names", [](Self self) { return self->mlp->options().class_names; })
      .def("categories", [](Self self) { return self->mlp->options().categories; })
      .def("fills_missing", [](Self self) { return self->mlp->options().fill_missing; })
      .def("hidden", [](Self self) { return self->mlp->options().hidden; })
      .def("activation",
           [](Self self) { return std::string(name_of(self->mlp->options().activation)); })
      .def("output", [](Self self) { return std::string(name_of(self->mlp->options().output)); })
      .def("state", state_of)
      .def("to_bytes", to_bytes);
  library.def("_from_bytes", from_bytes);
  library.def("_load", load);
  library.def(
      "_fit(Tensor features, Tensor targets, *, int[]? hidden, str? activation, str? output, "
      "str initialization, str[] feature_names, str[] class_names, "
      "str[][] categories, bool fill_missing, str loss, str optimizer, "
      "int epochs, int? batch_size, float? learning_rate, float validation_fraction, "
      "Tensor? validation_features, Tensor? validation_targets, int patience, "
      "bool narrow_gradually, bool auto_scale, float? weight_decay, "
      "Tensor? sample_weight, float[] class_weight, bool balance_classes, Tensor? groups, bool "
      "tune, int seed) -> "
      "(__torch__.torch.classes.losskit.Network, Any)",
      fit_op);
}

}  // namespace bindings
}  // namespace losskit
