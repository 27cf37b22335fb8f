#include "study/draw.h"

#include <array>

#include "train/data.h"

namespace losskit::studies {
namespace {

/// Each repeat has a stream for its split, and one for each fold's initial weights.
Random stream_of(const Plan& plan, std::int64_t repeat, std::int64_t purpose) {
  return Random(plan.options.seed, 3 * repeat + purpose);
}

}  // namespace

std::vector<double> draw_parameters(const Plan& plan, NetworkId id) {
  const Candidate& candidate = plan.candidates[id.candidate];
  Random random = stream_of(plan, id.repeat, 1 + id.fold);
  return initial_parameters(candidate.architecture, candidate.initialization, random);
}

bool Split::draw(NetworkId id) {
  const Candidate& candidate = plan_.candidates[id.candidate];
  const auto scales_robustly = [&](const Candidate& each) {
    return each.architecture.output == Output::linear && plan_.options.auto_scale &&
           !each.loss.asked.loss->is_least_squares;
  };
  const bool same_repeat = drawn_ && drawn_->repeat == id.repeat;
  if (same_repeat && drawn_->fold == id.fold &&
      plan_.candidates[drawn_->candidate].targets.is_same(candidate.targets) &&
      scales_robustly(plan_.candidates[drawn_->candidate]) == scales_robustly(candidate)) {
    return false;
  }
  if (!same_repeat) {
    const double training = plan_.options.train_fraction;
    const std::array fractions{training, (1 - training) / 2};
    Random random = stream_of(plan_, id.repeat, 0);
    parts_ = plan_.splitter->split(std::span(fractions).first(plan_.validates() ? 2 : 1), random);
    parts_.resize(3);
  }
  drawn_ = id;

  const train::Rows& rows = training();
  const MatrixView features = train::view_of(plan_.features);
  const MatrixView targets = train::view_of(candidate.targets);
  const bool regresses = candidate.architecture.output == Output::linear;
  table_ = {features, targets, Scaling(features, rows), Scaling(targets.columns)};
  if (regresses) {
    table_->target_scaling =
        scales_robustly(candidate) ? Scaling::robust(targets, rows) : Scaling(targets, rows);
  }
  return true;
}

}  // namespace losskit::studies
