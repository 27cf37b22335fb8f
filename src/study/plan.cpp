#include "study/plan.h"

#include <ATen/Parallel.h>
#include <ATen/ops/_unique.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <utility>

#include "model/encoding.h"
#include "ops/output_layer.h"
#include "train/data.h"
#include "train/fused/network.h"
#include "train/output_choice.h"
#include "train/residual_scale.h"

namespace losskit::studies {
namespace {

void check_options(const StudyOptions& options, std::int64_t epochs) {
  TORCH_CHECK_VALUE(!options.losses.empty(), "study: losses is empty");
  TORCH_CHECK_VALUE(!options.hidden.empty(), "study: hidden is empty; give an architecture");
  TORCH_CHECK_VALUE(options.repeats >= 1, "study: repeats must be at least 1, but is ",
                    options.repeats);
  TORCH_CHECK_VALUE(epochs >= 1, "study: epochs must be at least 1, but is ", epochs);
  TORCH_CHECK_VALUE(options.train_fraction > 0 && options.train_fraction < 1,
                    "study: train_fraction must be between 0 and 1, but is ",
                    options.train_fraction);
  TORCH_CHECK_VALUE(options.protocol == Protocol::holdout || options.train_fraction == 0.5,
                    "study: swap trains on halves; train_fraction is for holdout");
  const Sharing& sharing = options.sharing;
  TORCH_CHECK_VALUE(sharing.rank >= 0 && sharing.rank < sharing.ranks &&
                        (sharing.ranks == 1 || sharing.sum_over_ranks),
                    "study: sharing needs a rank below ranks, and sum_over_ranks");
  TORCH_CHECK_VALUE(options.optimizer != Optimizer::adam,
                    "study: optimizer must be adaptive, lbfgs or levenberg_marquardt, not adam");
}

/// Numbers the distinct labels 0, 1, ... in ascending order.
at::Tensor number_classes(const at::Tensor& labels) {
  TORCH_CHECK_VALUE(labels.numel() == labels.size(0),
                    "study: targets must hold one label per row, but has shape ", labels.sizes(),
                    "; regression targets must be floating point");
  const at::Tensor flat = labels.detach().cpu().reshape(-1);
  train::check_several_classes(flat);
  const auto [classes, numbers] = at::_unique(flat, /*sorted=*/true, /*return_inverse=*/true);
  TORCH_CHECK_VALUE(2 * classes.numel() <= flat.numel(), "study: targets has ", classes.numel(),
                    " classes in ", flat.numel(),
                    " rows; for regression, give floating-point targets or a linear output");
  return numbers;
}

at::Tensor checked_groups(const at::Tensor& groups, std::int64_t rows) {
  if (!groups.defined()) {
    return {};
  }
  TORCH_CHECK_VALUE(groups.dim() == 1 && groups.size(0) == rows &&
                        c10::isIntegralType(groups.scalar_type(), true),
                    "study: groups must hold one integer for each of the ", rows, " rows, but is ",
                    groups.scalar_type(), " with shape ", groups.sizes());
  return groups.to(at::kCPU, at::kLong).contiguous();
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
  const auto rows = static_cast<double>(plan.features.size(0));
  double per_thread = 0;
  double coded_targets = 0;
  for (const Candidate& candidate : plan.candidates) {
    const train::Layout layout(candidate.architecture);
    const auto outputs = static_cast<double>(candidate.architecture.widths.back());
    const double packed = rows * (static_cast<double>(plan.features.size(1)) + outputs);
    const double planes = 2.0 * train::PackedRows::kTileRows * static_cast<double>(layout.units);
    // L-BFGS, the hungriest optimiser, keeps under 50 vectors.
    const double vectors = plan.options.optimizer == Optimizer::lbfgs ? 50 : 8;
    per_thread =
        std::max(per_thread, sizeof(float) * (packed + planes) +
                                 sizeof(double) * vectors * static_cast<double>(layout.parameters));
    coded_targets = std::max(coded_targets, 3 * sizeof(float) * rows * outputs);
  }
  const double networks =
      static_cast<double>(plan.options.repeats) * static_cast<double>(plan.networks_per_repeat());
  const double curves = (networks + 2 * static_cast<double>(plan.candidates.size())) *
                        static_cast<double>(plan.epochs) * sizeof(EpochRecord);
  const double needed =
      curves + coded_targets + per_thread * std::min<double>(at::get_num_threads(), networks);
  const double limit = 0.5 * memory_size();
  const auto gigabytes = [](double bytes) { return std::round(bytes / 1e8) / 10; };
  TORCH_CHECK_VALUE(needed <= limit, "study: ", networks, " networks of ", plan.epochs,
                    " epochs need ", gigabytes(needed), " GB, of which ", gigabytes(curves),
                    " GB is learning curves, but the limit is ", gigabytes(limit),
                    " GB (half of this machine's memory); ask for fewer or smaller networks");
}

void code_targets(std::vector<Candidate>& candidates, const at::Tensor& labels) {
  std::map<std::pair<bool, std::int64_t>, at::Tensor> codings;
  for (Candidate& candidate : candidates) {
    const Output output = candidate.architecture.output;
    const std::int64_t outputs = candidate.architecture.widths.back();
    at::Tensor& coded = codings[{output == Output::tanh, outputs}];
    if (!coded.defined()) {
      coded = ops::code_labels(labels, outputs, output, at::kFloat);
    }
    candidate.targets = coded;
  }
}

}  // namespace

Plan::Plan(const at::Tensor& raw_features, const at::Tensor& raw_targets, const StudyOptions& given)
    : options(given), epochs(given.epochs.value_or(validates() ? 1000 : 200)), device(at::kCPU) {
  check_options(options, epochs);
  train::check_rows(raw_features, raw_targets, "", options.fill_missing);
  TORCH_CHECK_VALUE(
      raw_features.dim() == 2 && raw_targets.dim() <= 2,
      "study: features must be [N, features] and targets [N] or [N, outputs], but they are ",
      raw_features.sizes(), " and ", raw_targets.sizes());
  device = raw_features.device();
  features =
      train::as_matrix(Encoding(raw_features.size(1), options.categories).apply(raw_features));
  const std::int64_t rows = features.size(0);
  const bool classifies =
      options.output ? options.output != Output::linear : !raw_targets.is_floating_point();
  targets =
      classifies ? number_classes(raw_targets) : train::as_matrix(raw_targets.reshape({rows, -1}));

  const std::int64_t classes = classifies ? targets.max().item<std::int64_t>() + 1 : 0;
  for (const std::string& loss : options.losses) {
    const auto [output, outputs] = classifies ? train::choose_outputs(loss, classes, options.output)
                                              : train::OutputLayer{Output::linear, targets.size(1)};
    for (const std::vector<std::int64_t>& hidden : options.hidden) {
      const bool as_in_paper = classifies && hidden.size() == 1;
      candidates.push_back(
          {.architecture = {features.size(1), hidden, outputs, options.activation, output},
           .initialization = options.initialization.value_or(as_in_paper ? Initialization::small
                                                                         : Initialization::scaled),
           .loss = {loss, output, outputs},
           .targets = targets});
      if (options.optimizer == Optimizer::levenberg_marquardt) {
        train::FusedNetwork::check_least_squares(candidates.back().architecture,
                                                 candidates.back().loss);
      }
    }
  }
  check_memory(*this);
  if (classifies) {
    code_targets(candidates, targets);
  }

  const at::Tensor groups = checked_groups(options.groups, rows);
  splitter.emplace(rows, train::span_of(classifies ? targets : at::Tensor()),
                   train::span_of(groups));
  const int parts = validates() ? 3 : 2;
  TORCH_CHECK_VALUE(splitter->units() >= parts, "study: a split has ", parts,
                    " parts, but there are only ", splitter->units(),
                    groups.defined() ? " group(s)" : " row(s)");
}

NetworkId Plan::identify(std::int64_t network) const {
  const std::int64_t count = std::ssize(candidates);
  return {network / networks_per_repeat(), network / count % folds(), network % count};
}

std::vector<std::int64_t> Plan::own_networks() const {
  std::vector<std::int64_t> own;
  for (std::int64_t network = 0; network < networks(); ++network) {
    // The candidates rotate from split to split, so that no process gets all the large ones.
    const std::int64_t turn = network % std::ssize(candidates) + network / std::ssize(candidates);
    if (turn % options.sharing.ranks == options.sharing.rank) {
      own.push_back(network);
    }
  }
  return own;
}

Schedule Plan::schedule(std::int64_t candidate) const {
  const Architecture& architecture = candidates[candidate].architecture;
  const train::TrainingLoss& loss = candidates[candidate].loss;
  // Reading the clock at every epoch would show in the smallest networks.
  constexpr std::int64_t kWorkBetweenChecks = 1 << 23;
  const std::int64_t work = features.size(0) * architecture.parameter_count();
  const bool costly = options.optimizer == Optimizer::levenberg_marquardt;
  return {.epochs = epochs,
          .values = loss.descended.values,
          .narrows_tau = options.narrow_gradually && loss.tau() < 0,
          .scale = train::schedule_scale(
              loss.descended, options.auto_scale && architecture.output == Output::linear,
              options.narrow_gradually, epochs),
          .epochs_per_check = costly ? 1 : 1 + kWorkBetweenChecks / work};
}

double Plan::test_ratio() const {
  return validates() ? (1 - options.train_fraction) / 2 / options.train_fraction : 1;
}

}  // namespace losskit::studies
