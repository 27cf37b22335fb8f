// A checked study: its data, and the networks to train.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "losskit/study.h"
#include "model/architecture.h"
#include "study/schedule.h"
#include "train/split.h"
#include "train/training_loss.h"

namespace losskit::studies {

/// One row of the result.
struct Candidate {
  Architecture architecture;
  Initialization initialization;
  train::TrainingLoss loss;
  at::Tensor targets{};  // coded for its output layer; shared with other candidates if it can be
};

/// Networks are numbered by repeat, then fold, then candidate, so that neighbours share a split.
struct NetworkId {
  std::int64_t repeat;
  std::int64_t fold;
  std::int64_t candidate;
};

struct Plan {
  /// Throws c10::ValueError for bad data or options, and for a study too large for the machine.
  Plan(const at::Tensor& raw_features, const at::Tensor& raw_targets, const StudyOptions& given);

  [[nodiscard]] bool validates() const { return options.protocol == Protocol::holdout; }
  [[nodiscard]] std::int64_t folds() const { return validates() ? 1 : 2; }
  [[nodiscard]] std::int64_t networks_per_repeat() const {
    return folds() * std::ssize(candidates);
  }
  [[nodiscard]] std::int64_t networks() const { return options.repeats * networks_per_repeat(); }
  [[nodiscard]] NetworkId identify(std::int64_t network) const;
  /// Those that this process trains.
  [[nodiscard]] std::vector<std::int64_t> own_networks() const;
  [[nodiscard]] Schedule schedule(std::int64_t candidate) const;
  /// Test rows over training rows.
  [[nodiscard]] double test_ratio() const;

  const StudyOptions& options;
  std::int64_t epochs;
  at::Device device;  // that the features were given on
  at::Tensor features;
  at::Tensor targets;  // class numbers [N], or raw regression targets [N, outputs]
  std::vector<Candidate> candidates;
  std::optional<train::Splitter> splitter;
};

}  // namespace losskit::studies
