// What is descended at each epoch. A GPU runs the inline functions too.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include "losskit/formula/evaluate.h"

namespace losskit::engine {
struct TrainingLoss;
}

namespace losskit::train {

/// A run of epochs with one objective.
struct Stage {
  formula::Values values;  // of the loss that is descended
  double weight_decay;
  std::int64_t end;  // the epochs that are done after it
  bool restarts;     // the optimiser, which otherwise carries on
  bool is_wide;      // the loss is still wider than was asked for
};

/// Takes the robust deviation of residuals in standardised units.
LOSSKIT_HOST_DEVICE inline double usable_deviation(double deviation) {
  // On data with no noise the scale would shrink until all that is hard to fit counts as an
  // outlier.
  constexpr double kSmallest = 0.02;
  return std::isfinite(deviation) ? formula::at_least(deviation, kSmallest) : 1;
}

/// Three things can move:
///
/// - τ. With τ < 0, rows whose s is well above |τ| have no gradient, and an untrained network would
///   fit a few rows and ignore the rest. If training starts there, τ starts wide and narrows.
/// - An M-estimator's scale, which counts deviations of the residuals. A loss that redescends has
///   local minima far from the data, so it too starts wide.
/// - The weight decay, if it is tuned. Then the epochs are cut into *rounds*, each with half the
///   decay of the last and a quarter longer. They pass from the smoothest network to the most
///   flexible, and the short early ones do not converge to a collapsed network. The scale follows
///   the held-out residuals that the search notes after each round, and the search chooses
///   the round to stop after.
class Schedule {
 public:
  struct Options {
    std::int64_t epochs;
    bool narrow_gradually;
    bool auto_scale;
    std::optional<double> weight_decay{};
    bool tune = false;
  };

  Schedule() = default;
  Schedule(const engine::TrainingLoss& loss, const Options& options);

  /// A tuned decay is fixed for the sum of the terms, and so depends on the number of rows.
  [[nodiscard]] Schedule for_rows(double rows) const;

  /// An untuned schedule has one round.
  [[nodiscard]] std::int64_t rounds() const { return rounds_; }
  [[nodiscard]] std::int64_t end_of(std::int64_t round) const { return round_ends_[round]; }
  [[nodiscard]] double weight_decay_of(std::int64_t round) const {
    return stage_of_round(round, 1).weight_decay;
  }
  void note_deviation_after(std::int64_t round, double deviation) {
    deviations_[round + 1] = deviation;
  }
  void stop_after(std::int64_t round) { epochs_ = round_ends_[round]; }

  [[nodiscard]] LOSSKIT_HOST_DEVICE std::int64_t epochs() const { return epochs_; }
  /// The parameters of the loss that is descended, as they were asked for.
  [[nodiscard]] LOSSKIT_HOST_DEVICE const formula::Values& values() const { return values_; }
  [[nodiscard]] LOSSKIT_HOST_DEVICE bool may_widen_tau() const { return may_widen_tau_; }
  [[nodiscard]] LOSSKIT_HOST_DEVICE bool moves_scale() const { return scale_place_ >= 0; }

  /// The factor on τ at the start, given the loss there at τ itself, which is a typical s.
  [[nodiscard]] LOSSKIT_HOST_DEVICE double widening_for(double initial_loss) const {
    constexpr double kFlatBeyond = 1.25;
    constexpr double kWidth = 16;
    const double tau = -values_[0];
    return initial_loss > kFlatBeyond * tau ? kWidth * initial_loss / tau : 1;
  }

  /// The stage of the epoch that follows `done` others. `measure_deviation()` is called if the
  /// stage needs the usable deviation of the training rows' residuals.
  template <class Measure>
  [[nodiscard]] LOSSKIT_HOST_DEVICE Stage stage_after(std::int64_t done, double widening,
                                                      Measure measure_deviation) const {
    if (is_tuned_) {
      return stage_of_round(round_after(done), widening);
    }
    Stage stage{values_, weight_decay_, epochs_, done == 0, done < settles_after(widening)};
    if (moves_scale()) {
      constexpr double kWidest = 3;
      const double left =
          stage.is_wide ? 1 - static_cast<double>(done) / static_cast<double>(narrowing_) : 0;
      rescale(stage, measure_deviation() * std::pow(kWidest, left));
      stage.end = (done / period_ + 1) * period_;
    } else if (stage.is_wide) {
      // τ moves in a few steps, since each costs a full-batch optimiser an evaluation.
      constexpr std::int64_t kSteps = 8;
      const std::int64_t step = kSteps * (done + 1) / narrowing_;
      stage.values[0] *= std::pow(widening, static_cast<double>(kSteps - step) / kSteps);
      stage.end = ((step + 1) * narrowing_ + kSteps - 1) / kSteps - 1;
    }
    return stage;
  }

  /// The epochs after which the loss is no wider than was asked for, and the decay is final.
  [[nodiscard]] LOSSKIT_HOST_DEVICE std::int64_t settles_after(double widening) const {
    if (is_tuned_) {
      const std::int64_t last = round_after(epochs_ - 1);
      return last == 0 ? 0 : round_ends_[last - 1];
    }
    if (moves_scale()) {
      return narrowing_;
    }
    return widening > 1 && narrowing_ > 0 ? narrowing_ - 1 : 0;
  }

 private:
  static constexpr std::int64_t kMostRounds = 14;
  static constexpr int kPlaces = formula::kMostParameters;

  [[nodiscard]] LOSSKIT_HOST_DEVICE std::int64_t round_after(std::int64_t done) const {
    std::int64_t round = 0;
    while (round + 1 < rounds_ && round_ends_[round] <= done) {
      ++round;
    }
    return round;
  }

  [[nodiscard]] LOSSKIT_HOST_DEVICE Stage stage_of_round(std::int64_t round,
                                                         double widening) const {
    constexpr double kFirstDecay = 12;
    const double halved = 1 / static_cast<double>(std::int64_t{1} << round);
    const double deviation = deviations_[round];
    // As a prior on the weights, the decay goes with the variance of the noise.
    const double on_sum = kFirstDecay * halved * formula::at_most(4 * deviation * deviation, 1.0);
    const double still_wider = widening * halved * halved;
    Stage stage{values_, tunes_decay_ ? on_sum / (rows_ * terms_per_row_) : weight_decay_,
                round_ends_[round], true, still_wider > 1 && round < rounds_ / 2};
    if (moves_scale()) {
      rescale(stage, deviation);
    } else if (stage.is_wide) {
      stage.values[0] *= still_wider;
    }
    return stage;
  }

  LOSSKIT_HOST_DEVICE void rescale(Stage& stage, double factor) const {
    // By constant places, so that a GPU can keep the values in registers.
    for (int place = 0; place < kPlaces; ++place) {
      const double scaled =
          formula::at_most(formula::at_least(values_[place] * factor, 1e-18), 1e18);
      stage.values[place] = place == scale_place_ ? scaled : values_[place];
    }
  }

  std::int64_t epochs_ = 0;
  formula::Values values_{};
  double weight_decay_ = 0;
  bool may_widen_tau_ = false;
  int scale_place_ = -1;        // among the values, if the scale moves
  std::int64_t period_ = 1;     // the epochs from one measurement of the residuals to the next
  std::int64_t narrowing_ = 0;  // the epochs over which an untuned loss narrows

  bool is_tuned_ = false;
  bool tunes_decay_ = false;
  double rows_ = 1;
  double terms_per_row_ = 1;
  std::int64_t rounds_ = 1;
  std::array<std::int64_t, kMostRounds> round_ends_{};
  std::array<double, kMostRounds + 1> deviations_{};  // before each round
};

}  // namespace losskit::train
