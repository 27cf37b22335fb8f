#include "study/search.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "kernels/cpu/flush_denormals.h"
#include "study/folds.h"
#include "study/held_out_scores.h"
#include "study/work_queue.h"
#include "train/fused/network.h"
#include "train/narrowing.h"
#include "train/optimizers/lbfgs.h"
#include "train/residual_scale.h"

namespace losskit::studies {
namespace {

// Each round halves the weight decay and trains on, a quarter longer than the last. So the rounds
// pass from the smoothest network to the most flexible, and the short early ones do not converge to
// a collapsed network from which the later ones could not recover.
constexpr std::int64_t kRounds = 14;
constexpr double kFirstDecay = 12;  // for the sum of the terms, not their mean
constexpr double kLengthening = 1.25;
/// A loss with a small gradient may learn nothing under the first decays, and is not judged before.
constexpr std::int64_t kFirstJudgedRound = 6;
/// A candidate ends after this many rounds that were no better than its best.
constexpr std::int64_t kPatience = 3;

std::vector<std::string> candidate_losses(const train::Task& task, const FitOptions& options) {
  if (options.loss != train::kAutomaticLoss) {
    return {formula::format_spec(task.loss.asked)};
  }
  if (task.output == Output::linear) {
    return {"l2", "huber:delta=1.345", "cauchy", "welsch"};
  }
  if (task.output == Output::softmax) {
    return {"ce", "gce:q=0.4", "gce:q=0.8", "exp:tau=2", "exp:tau=-2", "exp:tau=-0.8"};
  }
  // s grows with the number of outputs and with the distance between their two targets.
  const double unit = static_cast<double>(task.outputs) * (task.output == Output::tanh ? 1 : 0.25);
  const auto exp = [&](double tau) { return "exp:tau=" + formula::format_number(tau * unit); };
  return {"ce", "mse", exp(4), exp(-4), exp(-1.5)};
}

/// One candidate after one round, on the rows that its networks have not seen.
struct Trial {
  train::Stage stage;
  bool is_as_asked;  // rather than still wider
  at::Tensor predictions{};
  ResidualJudge::Entry residuals{};  // of a regressor
  ClassScore scores{};
};

struct Candidate {
  train::TrainingLoss loss;
  std::vector<std::vector<double>> networks;  // one for each fold
  double widest_tau = 0;                      // if it starts wider than its own
  std::vector<Trial> trials{};
  bool running = true;

  [[nodiscard]] double score_of(std::size_t round) const {
    return trials[round].is_as_asked ? trials[round].scores.score : HUGE_VAL;
  }
  [[nodiscard]] std::size_t best_round() const {
    std::size_t best = 0;
    for (std::size_t round = 1; round < trials.size(); ++round) {
      best = score_of(round) < score_of(best) || !trials[best].is_as_asked ? round : best;
    }
    return best;
  }
  [[nodiscard]] double score() const { return score_of(best_round()); }
};

class Search {
 public:
  Search(const MlpImpl& model, const train::Task& task, const FitOptions& options)
      : task_(task),
        options_(options),
        architecture_(train::architecture_of(model)),
        folds_(model, task, options.seed),
        start_(train::flatten(model.parameters())),
        rounds_(std::min(kRounds, options.epochs)) {
    for (const std::string& text : candidate_losses(task, options)) {
      Candidate candidate{{text, task.output, task.outputs}, {folds_.all.size(), start_}};
      if (options.narrow_gradually && candidate.loss.tau() < 0) {
        const train::PackedRows& rows = folds_.all.front().training;
        train::FusedNetwork network(architecture_, candidate.loss, rows);
        network.load(start_);
        candidate.widest_tau =
            train::Narrowing(candidate.loss.tau(), network.loss(rows), options.epochs).tau_at(0);
      }
      candidates_.push_back(std::move(candidate));
    }
  }

  train::Recipe run() {
    for (std::int64_t round = 0; round < rounds_; ++round) {
      std::vector<Candidate*> running;
      for (Candidate& candidate : candidates_) {
        if (candidate.running) {
          candidate.trials.push_back(plan(candidate, round));
          running.push_back(&candidate);
        }
      }
      if (running.empty()) {
        break;
      }
      train_round(running, round);
      score_round(running);
      drop_poor(running, round);
    }
    return recipe();
  }

 private:
  [[nodiscard]] bool regresses() const { return task_.output == Output::linear; }

  /// At least 1. All rounds together have the epochs of the options.
  [[nodiscard]] std::int64_t epochs_of(std::int64_t round) const {
    const auto before = [&](std::int64_t rounds) {
      const double share =
          (std::pow(kLengthening, rounds) - 1) / (std::pow(kLengthening, rounds_) - 1);
      return std::llround(share * static_cast<double>(options_.epochs - rounds_));
    };
    return 1 + before(round + 1) - before(round);
  }

  [[nodiscard]] Trial plan(const Candidate& candidate, std::int64_t round) const {
    train::TrainingLoss loss = candidate.loss;
    if (regresses() && options_.auto_scale && loss.tau() == 0) {
      // The residuals shrink from round to round, so the loss starts wide and narrows.
      loss.asked = loss.descended =
          train::rescaled(loss.asked, round == 0 ? 1 : candidate.trials.back().residuals.deviation);
    }
    const double wide_tau = candidate.widest_tau / std::pow(4, round);
    const bool is_wide = loss.tau() < 0 && wide_tau < loss.tau() && round < rounds_ / 2;
    if (is_wide) {
      loss.descended.values[0] = wide_tau;
    }
    // As a prior on the weights, the decay goes with the variance of the noise.
    const double deviation =
        regresses() && round > 0 ? candidate.trials.back().residuals.deviation : 1;
    const double on_sum =
        kFirstDecay * std::pow(0.5, round) * std::min(1.0, 4 * deviation * deviation);
    const double terms = static_cast<double>(task_.training.rows.size()) *
                         static_cast<double>(loss.term_per_output ? task_.outputs : 1);
    return {{loss, options_.weight_decay.value_or(on_sum / terms), epochs_of(round)},
            !is_wide,
            at::empty({folds_.targets.size(0), task_.outputs}, at::kFloat)};
  }

  void train_round(const std::vector<Candidate*>& running, std::int64_t round) {
    const std::int64_t folds = std::ssize(folds_.all);
    const std::function<bool(const StudyProgress&)> report = [&](const StudyProgress& now) {
      const double within =
          static_cast<double>(now.networks_done) / static_cast<double>(now.networks);
      options_.on_progress((static_cast<double>(round) + within) / static_cast<double>(rounds_));
      return true;
    };
    const std::function<bool(const StudyProgress&)> silence;
    WorkQueue queue(std::ssize(running) * folds, options_.on_progress ? report : silence);
    queue.report();
    queue.run(std::ssize(running) * folds, at::get_num_threads(), [&] {
      while (const auto job = queue.take()) {
        Candidate& candidate = *running[*job / folds];
        train_network(candidate.trials.back(), folds_.all[*job % folds],
                      candidate.networks[*job % folds], queue);
        queue.finish(1);
      }
    });
    queue.report();
  }

  void train_network(const Trial& trial, const Fold& fold, std::vector<double>& parameters,
                     WorkQueue& queue) const {
    train::FusedNetwork network(architecture_, trial.stage.loss, fold.training);
    // The same decay on the sum of the terms, of which a fold has fewer.
    const double fewer = static_cast<double>(task_.training.rows.size()) /
                         static_cast<double>(fold.training.samples());
    network.set_weight_decay(trial.stage.weight_decay * (options_.weight_decay ? 1 : fewer));
    if (train::has_collapsed(architecture_, parameters, start_)) {
      parameters = start_;
    }
    train::Lbfgs optimizer(network, std::move(parameters));
    for (std::int64_t epoch = 0; epoch < trial.stage.epochs && queue.keep_going(); ++epoch) {
      const cpu::FlushDenormals flush;
      optimizer.step();
    }
    parameters = optimizer.current().parameters;
    network.load(parameters);
    network.predict(fold.held_out,
                    trial.predictions.data_ptr<float>() + fold.first_held_out * task_.outputs);
  }

  void score_round(const std::vector<Candidate*>& running) {
    for (Candidate* candidate : running) {
      Trial& trial = candidate->trials.back();
      if (regresses()) {
        trial.residuals = judge_.enter(folds_.targets - trial.predictions);
      } else {
        trial.scores = score_logits(trial.predictions, folds_.targets, folds_.weights);
      }
      trial.predictions.reset();
    }
    // All regression scores share one cut-off, which may just have fallen.
    for (Candidate& candidate : candidates_) {
      for (Trial& trial : candidate.trials) {
        if (regresses()) {
          trial.scores.score = judge_.score(trial.residuals);
          trial.scores.error = trial.scores.score;
        }
      }
    }
  }

  /// Ends those that have begun to overfit, and the worst of the others.
  static void drop_poor(std::vector<Candidate*> running, std::int64_t round) {
    if (round < kFirstJudgedRound) {
      return;
    }
    // The leader always goes on: what looks like overfitting may be a plateau before a hard
    // pattern.
    const Candidate* leader = std::ranges::min(running, {}, &Candidate::score);
    for (Candidate* candidate : running) {
      const auto since_best = round - static_cast<std::int64_t>(candidate->best_round());
      candidate->running = candidate == leader || since_best < kPatience;
    }
    std::erase_if(running, [](const Candidate* candidate) { return !candidate->running; });
    if (running.size() > 2) {
      std::ranges::max(running, {}, &Candidate::score)->running = false;
    }
  }

  [[nodiscard]] train::Recipe recipe() {
    std::ranges::sort(candidates_, {}, &Candidate::score);
    const Candidate& winner = candidates_.front();
    train::Recipe recipe{.stages = {}, .loss = winner.loss, .candidates = {}};
    for (std::size_t round = 0; round <= winner.best_round(); ++round) {
      recipe.stages.push_back(winner.trials[round].stage);
    }
    if (!regresses() && options_.loss == train::kAutomaticLoss &&
        (task_.output == Output::softmax || task_.outputs == 1)) {
      recipe.sharpening = winner.trials[winner.best_round()].scores.sharpening /
                          (task_.output == Output::tanh ? 2 : 1);
    }
    const std::vector<double>& scales = task_.target_scaling.scale;
    const double unit =
        std::sqrt(std::inner_product(scales.begin(), scales.end(), scales.begin(), 0.0) /
                  static_cast<double>(scales.size()));
    for (const Candidate& candidate : candidates_) {
      const Trial& best = candidate.trials[candidate.best_round()];
      recipe.candidates.push_back({formula::format_spec(candidate.loss.asked),
                                   best.stage.weight_decay, best.scores.score,
                                   best.scores.error * unit});
    }
    return recipe;
  }

  const train::Task& task_;
  const FitOptions& options_;
  Architecture architecture_;
  Folds folds_;
  std::vector<double> start_;
  std::int64_t rounds_;
  std::vector<Candidate> candidates_;
  ResidualJudge judge_{folds_.weights};
};

}  // namespace

train::Recipe search(const MlpImpl& model, const train::Task& task, const FitOptions& options) {
  return Search(model, task, options).run();
}

}  // namespace losskit::studies
