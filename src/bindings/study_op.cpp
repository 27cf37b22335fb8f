// The op `losskit::study`.
#include <ATen/ops/tensor.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "bindings/callbacks.h"
#include "data/dataset.h"
#include "formula/message.h"
#include "formula/names.h"
#include "losskit/study.h"
#include "ops/registration.h"
#include "select/search.h"

namespace losskit {

template <>
inline constexpr std::array kNames<Protocol>{"holdout", "swap"};

namespace {

using Columns = c10::Dict<std::string, at::Tensor>;

/// Another thread reads and writes this tensor while the op runs.
std::function<bool(const StudyProgress&)> report_to(const at::Tensor& progress) {
  LOSSKIT_CHECK_VALUE(progress.is_cpu() && progress.scalar_type() == at::kLong &&
                          progress.is_contiguous() && progress.numel() == 3,
                      "study: progress must be a CPU tensor of three int64: done, total, cancel");
  return [cells = progress.data_ptr<std::int64_t>()](const StudyProgress& now) {
    std::atomic_ref<std::int64_t>(cells[0]).store(now.networks_done);
    std::atomic_ref<std::int64_t>(cells[1]).store(now.networks);
    return std::atomic_ref<std::int64_t>(cells[2]).load() == 0;
  };
}

template <class Field>
at::Tensor column(const StudyResult& result, Field StudyRow::* field) {
  const std::int64_t rows = std::ssize(result.rows);
  if constexpr (std::is_arithmetic_v<Field>) {
    std::vector<Field> values;
    values.reserve(rows);
    for (const StudyRow& row : result.rows) {
      values.push_back(row.*field);
    }
    return at::tensor(values, c10::CppTypeToScalarType<Field>::value);
  } else {
    Field values;
    for (const StudyRow& row : result.rows) {
      values.insert(values.end(), (row.*field).begin(), (row.*field).end());
    }
    return at::tensor(values, at::kDouble).view({rows, rows == 0 ? 0 : std::ssize(values) / rows});
  }
}

Columns as_columns(const StudyResult& result) {
  const auto scalar = [](std::int64_t value) { return at::tensor(value, at::kLong).squeeze(); };
  Columns columns;  // NOLINT(misc-const-correctness): a handle, whose insert is const
  columns.insert("error", column(result, &StudyRow::error));
  columns.insert("std", column(result, &StudyRow::std));
  columns.insert("epoch", column(result, &StudyRow::epoch));
  columns.insert("p_value", column(result, &StudyRow::p_value));
  columns.insert("failed", column(result, &StudyRow::failed));
  columns.insert("errors", column(result, &StudyRow::errors));
  columns.insert("training_loss_curve", column(result, &StudyRow::training_loss_curve));
  columns.insert("validation_error_curve", column(result, &StudyRow::validation_error_curve));
  columns.insert("test_error_curve", column(result, &StudyRow::test_error_curve));
  columns.insert("best", scalar(static_cast<std::int64_t>(result.best)));
  columns.insert("repeats", scalar(result.repeats));
  columns.insert("cancelled", scalar(result.cancelled ? 1 : 0).to(at::kBool));
  return columns;
}

bool tell_python(const StudyProgress& now) {
  bindings::report_to_python(static_cast<double>(now.networks_done) /
                             static_cast<double>(std::max<std::int64_t>(now.networks, 1)));
  return true;
}

/// The rows of a part that takes `fraction` of each class, and keeps groups whole.
at::Tensor hold_out(std::int64_t rows, const std::optional<at::Tensor>& labels,
                    const std::optional<at::Tensor>& groups, double fraction, std::int64_t seed) {
  const data::Splitter splitter(rows, data::span_of<std::int64_t>(labels.value_or(at::Tensor())),
                                data::span_of<std::int64_t>(groups.value_or(at::Tensor())));
  LOSSKIT_CHECK_VALUE(splitter.units() >= 4,
                      "a comparison needs 4 or more rows or groups, but there are {}",
                      splitter.units());
  Random random(seed);
  return at::tensor(splitter.split(std::array{fraction}, random).front(), at::kLong);
}

Columns study_op(const at::Tensor& features, const at::Tensor& targets,
                 std::vector<std::string> losses, std::vector<std::vector<std::int64_t>> hidden,
                 std::string_view protocol, std::int64_t repeats,
                 std::optional<std::int64_t> epochs, std::int64_t seed,
                 const std::optional<at::Tensor>& groups, double train_fraction,
                 std::string_view activation, std::optional<std::string_view> output,
                 std::optional<std::string_view> initialization, std::string_view optimizer,
                 bool narrow_gradually, bool auto_scale, std::optional<Categories> categories,
                 bool fill_missing, std::int64_t rank, std::int64_t ranks,
                 const std::optional<at::Tensor>& progress) {
  return as_columns(
      study(features, targets,
            {.losses = std::move(losses),
             .hidden = std::move(hidden),
             .protocol = parse_name<Protocol>(protocol, "protocol"),
             .repeats = repeats,
             .epochs = epochs,
             .seed = static_cast<std::uint64_t>(seed),
             .groups = groups.value_or(at::Tensor()),
             .train_fraction = train_fraction,
             .activation = parse_name<Activation>(activation, "activation"),
             .output = parse_if_given<Output>(output, "output"),
             .initialization = parse_if_given<Initialization>(initialization, "initialization"),
             .optimizer = parse_name<Optimizer>(optimizer, "optimizer"),
             .narrow_gradually = narrow_gradually,
             .auto_scale = auto_scale,
             .categories = std::move(categories).value_or(Categories()),
             .fill_missing = fill_missing,
             .sharing = {rank, ranks, bindings::sum_in_python},
             .on_progress = progress ? report_to(*progress) : tell_python}));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(losskit, library) {
  if (ops::is_second_copy()) {
    return;
  }
  library.def(
      "study(Tensor features, Tensor targets, str[] losses, int[][] hidden, *, "
      "str protocol=\"holdout\", int repeats=100, int? epochs=None, int seed=0, "
      "Tensor? groups=None, float train_fraction=0.5, str activation=\"tanh\", str? output=None, "
      "str? initialization=None, str optimizer=\"adaptive\", bool narrow_gradually=True, "
      "bool auto_scale=True, str[][]? categories=None, bool fill_missing=False, int rank=0, "
      "int ranks=1, Tensor(a!)? progress=None) "
      "-> Dict(str, Tensor)",
      study_op);
  library.def("_hold_out", hold_out);
  library.def("_candidate_losses", [](bool classifies) {
    return select::candidate_losses(
        classifies ? std::nullopt : std::optional(engine::OutputLayer{Output::linear, 1}));
  });
}

}  // namespace losskit
