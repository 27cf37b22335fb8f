#include "select/plan.h"

#include <ATen/Parallel.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <utility>

#include "data/scaling.h"
#include "engine/engine.h"
#include "formula/message.h"
#include "select/curves.h"

namespace losskit::select {
namespace {

void check_options(const StudyOptions& options, std::int64_t epochs) {
  LOSSKIT_CHECK_VALUE(!options.losses.empty(), "study: losses is empty");
  LOSSKIT_CHECK_VALUE(!options.hidden.empty(), "study: hidden is empty; give an architecture");
  LOSSKIT_CHECK_VALUE(options.repeats >= 1, "study: repeats must be at least 1, but is {}",
                      options.repeats);
  LOSSKIT_CHECK_VALUE(epochs >= 1, "study: epochs must be at least 1, but is {}", epochs);
  LOSSKIT_CHECK_VALUE(options.train_fraction > 0 && options.train_fraction < 1,
                      "study: train_fraction must be between 0 and 1, but is {}",
                      options.train_fraction);
  LOSSKIT_CHECK_VALUE(options.protocol == Protocol::holdout || options.train_fraction == 0.5,
                      "study: swap trains on halves; train_fraction is for holdout");
  const Sharing& sharing = options.sharing;
  LOSSKIT_CHECK_VALUE(sharing.rank >= 0 && sharing.rank < sharing.ranks &&
                          (sharing.ranks == 1 || sharing.sum_over_ranks),
                      "study: sharing needs a rank below ranks, and sum_over_ranks");
  LOSSKIT_CHECK_VALUE(options.optimizer != Optimizer::adam,
                      "study: optimizer must be adaptive, lbfgs or levenberg_marquardt, not adam");
}

/// The machine's, or the container's if that is less.
double memory_size() {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(physical, container)
                                                                 : physical;
}

/// In doubles, which cannot overflow.
void check_memory(const Plan& plan) {
  double per_thread = 0;
  for (const Entrant& entrant : plan.entrants) {
    const std::vector<std::int64_t>& widths = entrant.architecture.widths;
    const double packed = static_cast<double>(plan.dataset.size()) *
                          static_cast<double>(widths.front() + widths.back());
    const double planes = 2.0 * cpu::kTileRows * std::reduce(widths.begin() + 1, widths.end(), 0.0);
    // L-BFGS, the hungriest optimiser, keeps about 50 vectors.
    const double vectors = plan.options.optimizer == Optimizer::lbfgs ? 52 : 10;
    const auto parameters = static_cast<double>(entrant.architecture.parameter_count());
    per_thread = std::max(
        per_thread, sizeof(float) * (packed + planes) + sizeof(double) * vectors * parameters);
  }
  const double networks =
      static_cast<double>(plan.options.repeats) * static_cast<double>(plan.networks_per_repeat());
  const double curves = (networks + 2 * static_cast<double>(plan.entrants.size())) *
                        static_cast<double>(plan.epochs) * sizeof(EpochRecord);
  const double needed = curves + per_thread * std::min<double>(at::get_num_threads(), networks);
  const double limit = 0.5 * memory_size();
  LOSSKIT_CHECK_VALUE(
      needed <= limit,
      "study: {} networks of {} epochs need {:.1f} GB, of which {:.1f} GB is learning curves, but "
      "the limit is {:.1f} GB (half of this machine's memory); ask for fewer or smaller networks",
      networks, plan.epochs, needed / 1e9, curves / 1e9, limit / 1e9);
}

/// Each repeat has a stream for its split, and one for each fold's initial weights.
Random stream_of(const Plan& plan, std::int64_t repeat, std::int64_t purpose) {
  return Random(plan.options.seed, 3 * repeat + purpose);
}

}  // namespace

Plan::Plan(const at::Tensor& features, const at::Tensor& targets, const StudyOptions& given)
    : options(given), epochs(given.epochs.value_or(validates() ? 1000 : 200)), device(at::kCPU) {
  check_options(options, epochs);
  const bool classifies = data::holds_classes(targets, options.output);
  dataset = data::make_dataset(features, targets,
                               {classifies ? data::Targets::any_labels : data::Targets::values,
                                &options.categories, options.fill_missing});
  device = features.device();
  const std::int64_t classes = classifies ? data::count_classes(dataset, 0, 0) : 0;
  for (const std::string& spec : options.losses) {
    const engine::TrainingLoss loss(
        spec, classifies ? engine::choose_outputs(spec, classes, options.output)
                         : engine::OutputLayer{Output::linear, dataset.targets.size(1)});
    for (const std::vector<std::int64_t>& hidden : options.hidden) {
      const bool as_in_paper = classifies && hidden.size() == 1;
      entrants.push_back({{dataset.features.size(1), hidden, loss.layer.outputs, options.activation,
                           loss.layer.output},
                          options.initialization.value_or(as_in_paper ? Initialization::small
                                                                      : Initialization::scaled),
                          loss,
                          {loss, {epochs, options.narrow_gradually, options.auto_scale}}});
      if (options.optimizer == Optimizer::levenberg_marquardt) {
        engine::check_least_squares(entrants.back().architecture, loss);
      }
    }
  }
  check_memory(*this);

  data::set_groups(dataset, options.groups);
  splitter = dataset.splitter();
  const int parts = validates() ? 3 : 2;
  LOSSKIT_CHECK_VALUE(splitter->units() >= parts,
                      "study: a split has {} parts, but there are only {} {}(s)", parts,
                      splitter->units(), dataset.groups.defined() ? "group" : "row");
}

NetworkId Plan::identify(std::int64_t network) const {
  const std::int64_t count = std::ssize(entrants);
  return {network / networks_per_repeat(), network / count % folds(), network % count};
}

std::vector<std::int64_t> Plan::own_networks() const {
  std::vector<std::int64_t> own;
  for (std::int64_t network = 0; network < networks(); ++network) {
    // The entrants rotate from split to split, so that no process gets all the large ones.
    const std::int64_t turn = network % std::ssize(entrants) + network / std::ssize(entrants);
    if (turn % options.sharing.ranks == options.sharing.rank) {
      own.push_back(network);
    }
  }
  return own;
}

std::vector<double> Plan::draw_parameters(NetworkId id) const {
  Random random = stream_of(*this, id.repeat, 1 + id.fold);
  const Entrant& entrant = entrants[id.entrant];
  return initial_parameters(entrant.architecture, entrant.initialization, random);
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): the first call draws all
const engine::Task& Splits::task_of(NetworkId id) {
  const auto is_robust = [&](std::int64_t entrant) {
    return engine::scales_robustly(plan_.entrants[entrant].loss, plan_.options.auto_scale);
  };
  const engine::TrainingLoss& loss = plan_.entrants[id.entrant].loss;
  const NetworkId last = std::exchange(last_, id);
  const bool has_same_rows = last.repeat == id.repeat && last.fold == id.fold;
  if (has_same_rows && task_->coding.layer == loss.layer &&
      is_robust(last.entrant) == is_robust(id.entrant)) {
    return *task_;
  }
  if (last.repeat != id.repeat) {
    const double share = plan_.options.train_fraction;
    const std::array fractions{share, (1 - share) / 2};
    Random random = stream_of(plan_, id.repeat, 0);
    parts_ = plan_.splitter->split(std::span(fractions).first(plan_.validates() ? 2 : 1), random);
    parts_.resize(3);
  }
  std::vector sets{plan_.dataset.view(parts_[id.fold]), plan_.dataset.view(parts_[1 - id.fold]),
                   plan_.dataset.view(parts_[2])};
  engine::Coding coding{loss.layer,
                        has_same_rows ? task_->coding.features : data::scale_features(sets.front()),
                        loss.regresses() ? data::scale_targets(sets.front(), is_robust(id.entrant))
                                         : Scaling(loss.layer.outputs)};
  return task_.emplace(std::move(coding), std::move(sets));
}
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace losskit::select
