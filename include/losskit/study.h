// Compares losses and architectures over many trained networks. docs/studies.md gives the method.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "losskit/api.h"
#include "losskit/network.h"
#include "losskit/optimizer.h"

namespace losskit {

/// Splits are stratified by class.
enum class Protocol : std::uint8_t {
  /// Procedure 2 of Silva et al.: training, validation and test rows. The epoch is the one with the
  /// lowest mean validation error.
  holdout,
  /// Their Procedure 1: each repeat trains two networks on swapped halves. The epoch is the one
  /// with the lowest mean test error, so the result is optimistic.
  swap,
};

struct StudyProgress {
  std::int64_t networks_done = 0;
  std::int64_t networks = 0;
};

/// Shares a study's networks among processes, which must all make the same call.
struct Sharing {
  std::int64_t rank = 0;
  std::int64_t ranks = 1;
  /// Replaces a CPU tensor by its sum over all the processes.
  std::function<void(const at::Tensor&)> sum_over_ranks{};
};

struct StudyOptions {
  /// Loss specs, such as "exp:tau=2".
  std::vector<std::string> losses{};
  /// Each entry is one architecture: the widths of its hidden layers.
  std::vector<std::vector<std::int64_t>> hidden{};
  Protocol protocol = Protocol::holdout;
  std::int64_t repeats = 100;
  /// By default 1000 for holdout and 200 for swap.
  std::optional<std::int64_t> epochs{};
  std::uint64_t seed = 0;

  /// Integers [N]. Rows with the same value stay in one part of every split.
  at::Tensor groups{};
  /// For holdout. Validation and test share the other rows equally.
  double train_fraction = 0.5;

  Activation activation = Activation::tanh;
  /// By default linear for floating-point targets. For integer labels it is tanh, except that
  /// cross-entropy takes softmax, or a sigmoid for two classes.
  std::optional<Output> output{};
  /// By default `small` for a classifier with one hidden layer, as in the paper, else `scaled`.
  std::optional<Initialization> initialization{};
  /// Any of the full-batch ones.
  Optimizer optimizer = Optimizer::adaptive;
  /// As in FitOptions.
  bool narrow_gradually = true;
  bool auto_scale = true;

  /// As in MlpOptions. Each split fills in the means of its own training rows.
  Categories categories{};
  bool fill_missing = false;
  Sharing sharing{};

  /// Called on the calling thread: at the start, about 20 times a second, and at the end.
  /// Returning false cancels.
  std::function<bool(const StudyProgress&)> on_progress{};
};

/// An error is the fraction misclassified, or the root mean square error in the target's units.
struct StudyRow {
  std::string loss;
  std::vector<std::int64_t> hidden;
  double error = 0;        ///< on the test rows at `epoch`, the mean over repeats
  double std = 0;          ///< its standard deviation over repeats
  std::int64_t epoch = 0;  ///< from 1
  /// Two-sided, for the difference from the best row, by the corrected resampled t-test.
  double p_value = 1;
  /// Networks that could not descend, or whose error was not finite. They count in every figure.
  std::int64_t failed = 0;

  std::vector<double> errors;  ///< of each repeat
  /// Means over the networks, for each epoch. The training loss is shifted; swap has no validation.
  std::vector<double> training_loss_curve, validation_error_curve, test_error_curve;
};

struct StudyResult {
  /// For each loss in the order given, a row for each architecture. Empty if the study was
  /// cancelled before one repeat was complete.
  std::vector<StudyRow> rows;
  std::size_t best = 0;  ///< the row with the lowest error
  /// The repeats that the rows rest on: fewer than were asked for after a cancellation.
  std::int64_t repeats = 0;
  bool cancelled = false;
};

/// Takes raw features [N, features], and labels [N] or regression targets [N] or [N, outputs].
/// Features on a GPU train there, if has_cuda_kernels(). The result is bit-identical for any number
/// of threads or processes.
LOSSKIT_API StudyResult study(const at::Tensor& features, const at::Tensor& targets,
                              const StudyOptions& options);

}  // namespace losskit
