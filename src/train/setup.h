// What a fit starts from: checked options, and its rows.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "data/dataset.h"
#include "losskit/fit.h"
#include "train/trainee.h"

namespace losskit::train {

inline constexpr std::string_view kAutomaticLoss = "auto";

/// The loss of a fit that names none and chooses none.
inline std::string_view usual_loss(bool classifies) { return classifies ? "ce" : "mse"; }

struct Setup {
  /// Throws c10::ValueError for bad options or data.
  Setup(const at::Tensor& features, const at::Tensor& targets, const data::Format& format,
        const FitOptions& given, bool tunes, bool chooses);

  /// Throws c10::ValueError unless the targets suit a network with this many outputs.
  void check_outputs(std::int64_t outputs) const;
  [[nodiscard]] Schedule schedule_for(const engine::TrainingLoss& loss) const;
  [[nodiscard]] std::int64_t rows_per_step() const;
  /// By cross-validation, for which equal rows are merged.
  [[nodiscard]] bool searches() const { return is_tuned || chooses_loss; }

  const FitOptions& options;
  bool is_tuned;
  bool chooses_loss;
  Method method;
  data::Dataset all;  // as it was given, with no weights
  data::Dataset training;
  data::Dataset validation;  // may have no rows
};

/// The sets of a fit's Task, and of a fold's, after engine::kTraining.
inline constexpr std::size_t kHeldOut = 1;
inline constexpr std::size_t kProbe = 2;

/// A sample of the training rows is enough to measure their loss or their residuals.
inline std::vector<data::Dataset> sets_of(const data::Dataset& training, data::Dataset held_out) {
  constexpr std::int64_t kMostProbed = 8192;
  return {training, std::move(held_out), training.sample(kMostProbed)};
}

/// How often a listener hears of progress.
inline constexpr std::chrono::milliseconds kReportInterval{50};

}  // namespace losskit::train
