// A checked study: its data, the networks to train, and what each draws from the seed. That depends
// on the network's number alone, and so is the same on every engine and in every process.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/dataset.h"
#include "engine/task.h"
#include "losskit/study.h"
#include "model/architecture.h"
#include "train/schedule.h"

namespace losskit::select {

/// A loss with an architecture: one row of the result.
struct Entrant {
  Architecture architecture;
  Initialization initialization;
  engine::TrainingLoss loss;
  train::Schedule schedule;
};

/// Networks are numbered by repeat, then fold, then entrant, so that neighbours share a split.
struct NetworkId {
  std::int64_t repeat;
  std::int64_t fold;
  std::int64_t entrant;
};

struct Plan {
  /// Throws c10::ValueError for bad data or options, and for a study too large for the machine.
  Plan(const at::Tensor& features, const at::Tensor& targets, const StudyOptions& given);

  [[nodiscard]] bool validates() const { return options.protocol == Protocol::holdout; }
  [[nodiscard]] std::int64_t folds() const { return validates() ? 1 : 2; }
  [[nodiscard]] std::int64_t networks_per_repeat() const { return folds() * std::ssize(entrants); }
  [[nodiscard]] std::int64_t networks() const { return options.repeats * networks_per_repeat(); }
  [[nodiscard]] NetworkId identify(std::int64_t network) const;
  /// Those that this process trains.
  [[nodiscard]] std::vector<std::int64_t> own_networks() const;
  [[nodiscard]] std::vector<double> draw_parameters(NetworkId id) const;

  const StudyOptions& options;
  std::int64_t epochs;
  at::Device device;  // that the features were given on
  data::Dataset dataset;
  std::vector<Entrant> entrants;
  std::optional<data::Splitter> splitter;
};

/// The sets of a study's Task, after engine::kTraining. Swap has no validation rows.
inline constexpr std::size_t kTest = 1;
inline constexpr std::size_t kValidation = 2;

/// Draws the networks' tasks, and keeps the last one, which its neighbours may share.
class Splits {
 public:
  explicit Splits(const Plan& plan) : plan_(plan) {}

  const engine::Task& task_of(NetworkId id);

 private:
  const Plan& plan_;
  NetworkId last_{-1, 0, 0};
  std::vector<data::Rows> parts_;
  std::optional<engine::Task> task_;
};

}  // namespace losskit::select
