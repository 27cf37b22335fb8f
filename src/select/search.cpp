#include "select/search.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

#include "data/scaling.h"
#include "formula/message.h"
#include "model/state.h"
#include "select/jobs.h"
#include "select/scores.h"
#include "train/descent.h"

namespace losskit::select {
namespace {

struct Fold {
  std::vector<data::Dataset> sets;  // as train::sets_of gives them
  double effective_rows;
  std::int64_t first_held_out;  // its place among the held-out rows of all folds
};

/// Stratified by class.
std::vector<Fold> make_folds(const data::Dataset& dataset, std::uint64_t seed) {
  constexpr std::int64_t kParts = 5;
  constexpr std::size_t kMostFolds = 15;      // of a small table, where chance would else choose
  constexpr std::int64_t kMostRows = 20'000;  // more would cost time, and change the choice little
  constexpr std::int64_t kEnoughHeldOutRows = 1500;
  const data::Splitter splitter = dataset.splitter();
  LOSSKIT_CHECK_VALUE(
      splitter.units() >= 2, "fit: cross-validation needs 2 or more {}",
      dataset.groups.defined() ? "groups, but there is 1" : "rows, but there is 1 sample");
  const std::size_t count = std::min(kParts, splitter.units());
  const bool samples = dataset.size() > kMostRows + kParts && splitter.units() > kParts;
  const double share = samples ? kMostRows / static_cast<double>(dataset.size()) : 1;
  const std::vector<double> fractions(samples ? count : count - 1,
                                      share / static_cast<double>(count));
  std::vector<Fold> folds;
  std::vector<data::Rows> parts;
  // Two folds at least, which a second thread gets through in the time of one.
  for (std::int64_t held = 0;
       folds.size() < 2 || (folds.size() < kMostFolds && held < kEnoughHeldOutRows);) {
    const std::size_t own = folds.size() % count;
    if (own == 0) {
      Random random(seed, 3 + folds.size());
      parts = splitter.split(fractions, random);
    }
    data::Rows others;
    for (std::size_t part = 0; part < count; ++part) {
      if (part != own) {
        others.insert(others.end(), parts[part].begin(), parts[part].end());
      }
    }
    const data::Dataset training = dataset.at_places(others);
    folds.push_back(
        {train::sets_of(training, dataset.at_places(parts[own])), training.effective_size(), held});
    held += std::ssize(parts[own]);
  }
  return folds;
}

data::Dataset all_held_out(const std::vector<Fold>& folds) {
  data::Dataset all = folds.front().sets[train::kHeldOut].view({});
  for (const Fold& fold : folds) {
    const data::Rows& rows = fold.sets[train::kHeldOut].rows;
    all.rows.insert(all.rows.end(), rows.begin(), rows.end());
  }
  return all;
}

/// One candidate on one fold, between rounds.
struct Network {
  const engine::Task* task;
  std::vector<double> parameters;
  train::Descent descent{};
  bool is_wide = false;
};

/// One candidate after one round, on the rows that its networks have not seen.
struct Trial {
  bool is_wide = false;
  Score score{};
  std::size_t entry = 0;  // a regressor's, with the judge
};

struct Candidate {
  train::Recipe recipe;
  bool is_fused;
  std::vector<double> initial;
  std::vector<Network> networks{};  // one for each fold
  std::vector<Trial> trials{};
  /// Of the last round, on all held-out rows: logits, or a regressor's residuals.
  std::vector<float> predictions{};
  bool is_running = true;

  [[nodiscard]] std::int64_t best_round() const {
    const auto merit = [](const Trial& trial) {
      return std::pair(trial.is_wide, trial.score.rank);
    };
    return std::ranges::min_element(trials, {}, merit) - trials.begin();
  }
  [[nodiscard]] const Score& score() const { return trials[best_round()].score; }
  [[nodiscard]] double rank() const { return score().rank; }
  [[nodiscard]] bool is_least_squares() const {
    return recipe.loss.regresses() && recipe.loss.asked.loss->is_least_squares;
  }
  [[nodiscard]] Activation activation() const { return recipe.model->options().activation; }
};

class Search {
 public:
  Search(std::vector<train::Recipe> recipes, const train::Setup& setup)
      : setup_(setup),
        folds_(make_folds(setup.training, setup.options.seed)),
        held_out_(all_held_out(folds_)),
        weights_(held_out_.gather(held_out_.weights)),
        // Of those that are tried, the last loss is the most robust.
        judged_(recipes.back().coding.targets),
        named_(setup.chooses_loss ? std::nullopt : std::optional(recipes.back().loss)) {
    if (!held_out_.has_labels()) {
      judge_.emplace(held_out_,
                     std::min(held_out_.effective_size(), setup.training.effective_size()), judged_,
                     named_ ? &*named_ : nullptr, recipes.back().schedule.moves_scale());
    }
    for (train::Recipe& recipe : recipes) {
      const bool is_fused = engine::chooses_fused(*recipe.model, setup.options, std::nullopt);
      std::vector<double> initial = flatten(trainable_parameters(*recipe.model));
      Candidate& candidate =
          candidates_.emplace_back(std::move(recipe), is_fused, std::move(initial));
      const std::size_t first = find_tasks(candidate.recipe.coding);
      for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
        candidate.networks.push_back({&tasks_[first + fold], candidate.initial});
      }
    }
  }

  Choice run() {
    const train::Schedule schedule = candidates_.front().recipe.schedule;
    const std::int64_t folds = std::ssize(folds_);
    const double all_epochs = static_cast<double>(std::ssize(candidates_) * folds) *
                              static_cast<double>(schedule.epochs());
    Jobs jobs([&](std::int64_t finished) {
      if (setup_.options.on_progress) {
        setup_.options.on_progress(kShareOfSearch * static_cast<double>(finished) / all_epochs);
      }
      return true;
    });
    for (std::int64_t round = 0; round < schedule.rounds(); ++round) {
      std::vector<Candidate*> running;
      for (Candidate& candidate : candidates_) {
        if (candidate.is_running) {
          candidate.predictions.resize(held_out_.size() * candidate.recipe.loss.layer.outputs);
          running.push_back(&candidate);
        }
      }
      const std::int64_t epochs =
          schedule.end_of(round) - (round > 0 ? schedule.end_of(round - 1) : 0);
      jobs.finish((std::ssize(candidates_) - std::ssize(running)) * folds * epochs);
      // The autograd engine trains the model itself, and so one network at a time.
      jobs.run(std::ssize(running) * folds, running.front()->is_fused,
               [&](std::int64_t job, std::int64_t /*thread*/) {
                 train_round(*running[job / folds], job % folds, round, jobs);
               });
      score_round(running, round, jobs);
      const auto others = std::ranges::find_if(running, [&](const Candidate* candidate) {
        return candidate->activation() != running.front()->activation();
      });
      drop_poor({running.begin(), others}, round);
      drop_poor({others, running.end()}, round);
    }
    return choose();
  }

 private:
  /// The place of the first fold's task. Candidates with the same coding share theirs.
  std::size_t find_tasks(const engine::Coding& coding) {
    const std::size_t first =
        std::ranges::find(tasks_, coding, &engine::Task::coding) - tasks_.begin();
    if (first == tasks_.size()) {
      for (const Fold& fold : folds_) {
        tasks_.emplace_back(coding, fold.sets);
      }
    }
    return first;
  }

  void train_round(Candidate& candidate, std::int64_t fold, std::int64_t round, Jobs& jobs) const {
    const train::Recipe& recipe = candidate.recipe;
    Network& network = candidate.networks[fold];
    const auto engine = make_engine(candidate.is_fused, *recipe.model.ptr(), *network.task,
                                    recipe.loss, network.parameters);
    train::Trainee trainee(*engine, setup_.method, train::kProbe, candidate.initial);
    const train::Schedule schedule = recipe.schedule.for_rows(folds_[fold].effective_rows);
    if (round == 0) {
      network.descent.start(trainee, schedule);
    }
    network.descent.descend(trainee, schedule, schedule.end_of(round), [&](std::int64_t, bool) {
      jobs.finish(1);
      return jobs.keep_going();
    });
    network.is_wide = trainee.stage().is_wide;
    network.parameters = engine->parameter_vector();

    const data::Dataset& held_out = network.task->sets[train::kHeldOut];
    const std::int64_t outputs = recipe.loss.layer.outputs;
    const std::span own =
        std::span(candidate.predictions)
            .subspan(folds_[fold].first_held_out * outputs, held_out.size() * outputs);
    engine->predict(held_out, own);
    if (recipe.loss.regresses()) {
      network.task->subtract_from_targets(held_out, own);
    }
    if (!candidate.is_fused) {
      engine->load(candidate.initial);
    }
  }

  void score_round(const std::vector<Candidate*>& running, std::int64_t round, Jobs& jobs) {
    for (Candidate* candidate : running) {
      candidate->trials.push_back({std::ranges::any_of(candidate->networks, &Network::is_wide)});
    }
    if (!judge_) {
      const at::Tensor labels = held_out_.gather(held_out_.targets);
      jobs.run(std::ssize(running), true, [&](std::int64_t job, std::int64_t /*thread*/) {
        const at::Tensor logits =
            at::from_blob(running[job]->predictions.data(),
                          {held_out_.size(), running[job]->recipe.loss.layer.outputs}, at::kFloat);
        running[job]->trials.back().score = score_logits(logits, labels, weights_);
      });
      return;
    }
    for (Candidate* candidate : running) {
      std::vector<float> rescaled = candidate->predictions;
      const std::vector<double>& own_scale = candidate->recipe.coding.targets.scale;
      for (std::size_t i = 0; own_scale != judged_.scale && i < rescaled.size(); ++i) {
        const std::size_t output = i % own_scale.size();
        rescaled[i] *= static_cast<float>(own_scale[output] / judged_.scale[output]);
      }
      candidate->trials.back().entry =
          judge_->enter(std::move(rescaled), candidate->is_least_squares());
      candidate->recipe.schedule.note_deviation_after(
          round,
          train::usable_deviation(data::robust_deviation(
              candidate->predictions, std::ssize(own_scale), data::span_of<float>(weights_))));
    }
    judge_->weigh_evidence();
    for (Candidate& candidate : candidates_) {
      for (Trial& trial : candidate.trials) {
        trial.score = judge_->score(trial.entry);
      }
    }
  }

  /// Among those with one activation, ends any that has begun to overfit, and the worst of the
  /// rest.
  static void drop_poor(std::vector<Candidate*> rivals, std::int64_t round) {
    constexpr std::int64_t kFirstJudgedRound = 6;  // a small gradient may learn nothing before
    constexpr std::int64_t kPatience = 3;
    if (round < kFirstJudgedRound || rivals.empty()) {
      return;
    }
    // The leader always goes on: what looks like overfitting may be a plateau before a hard
    // pattern. So does least squares, which may yet learn what the others take for outliers.
    const Candidate* leader = std::ranges::min(rivals, {}, &Candidate::rank);
    const auto is_safe = [&](const Candidate* each) {
      return each == leader || each->is_least_squares();
    };
    for (Candidate* candidate : rivals) {
      candidate->is_running = is_safe(candidate) || round - candidate->best_round() < kPatience;
    }
    if (std::ranges::count_if(rivals, &Candidate::is_running) > 2) {
      std::erase_if(rivals,
                    [&](const Candidate* each) { return !each->is_running || is_safe(each); });
      std::ranges::max(rivals, {}, &Candidate::rank)->is_running = false;
    }
  }

  Choice choose() {
    // ReLU units fit wrong labels more readily, so they must be clearly better.
    std::ranges::sort(candidates_, {}, [](const Candidate& candidate) {
      const double margin = candidate.activation() == Activation::relu ? 0.05 : 0;
      return candidate.rank() * (1 + std::copysign(margin, candidate.rank()));
    });
    const Candidate& winner = candidates_.front();
    Choice choice{winner.recipe, {}, baseline_error(held_out_)};
    if (judge_ && (!named_ || winner.is_least_squares())) {
      choice.recipe.cut_offs = judge_->cut_offs();
    }
    choice.recipe.schedule.stop_after(winner.best_round());
    const auto [output, outputs] = winner.recipe.loss.layer;
    if (output == Output::softmax || (outputs == 1 && output != Output::linear)) {
      choice.recipe.sharpening = winner.score().sharpening / (output == Output::tanh ? 2 : 1);
    }
    for (const Candidate& candidate : candidates_) {
      if (candidate.activation() == winner.activation()) {
        const train::Schedule schedule =
            candidate.recipe.schedule.for_rows(setup_.training.effective_size());
        choice.candidates.push_back(
            {candidate.recipe.loss.name(), schedule.weight_decay_of(candidate.best_round()),
             candidate.rank(), candidate.score().error, candidate.score().trimmed_error});
      }
    }
    return choice;
  }

  const train::Setup& setup_;
  std::vector<Fold> folds_;
  data::Dataset held_out_;  // of all folds, one after another
  at::Tensor weights_;      // of those rows
  Scaling judged_;          // the units in which regressors are compared
  std::optional<engine::TrainingLoss> named_;
  std::optional<ResidualJudge> judge_;
  std::deque<engine::Task> tasks_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<std::string> candidate_losses(std::optional<engine::OutputLayer> layer) {
  if (!layer || layer->output == Output::softmax) {
    return {"ce",
            "gce:q=0.4",
            "gce:q=0.8",
            "exp:tau=2,output=softmax",
            "exp:tau=-2,output=softmax",
            "exp:tau=-0.8,output=softmax"};
  }
  if (layer->output == Output::linear) {
    return {"mse", "huber:delta=1.345", "cauchy", "welsch"};
  }
  // s grows with the number of outputs and with the distance between their two targets.
  const double unit =
      static_cast<double>(layer->outputs) * (layer->output == Output::tanh ? 1 : 0.25);
  const auto exp = [&](double tau) { return formatted("exp:tau={}", tau * unit); };
  return {"ce", "mse", exp(4), exp(-4), exp(-1.5)};
}

Choice search(std::vector<train::Recipe> recipes, const train::Setup& setup) {
  return Search(std::move(recipes), setup).run();
}

}  // namespace losskit::select
