#include "losskit/study.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>

#include "study/autograd_runner.h"
#include "study/plan.h"
#include "study/records.h"
#include "study/resident/engine.h"
#include "study/runner.h"
#include "study/statistics.h"
#include "study/work_queue.h"

namespace losskit {
namespace {

using studies::EpochRecord;
using studies::Outcome;
using studies::Plan;
using studies::Records;

/// The first of the lowest; NaN counts as the highest.
std::size_t place_of_lowest(const std::vector<double>& values) {
  const auto number = [](double value) { return std::isnan(value) ? HUGE_VAL : value; };
  return std::ranges::min_element(values, {}, number) - values.begin();
}

/// Fills in all of a row but its p-value. Returns each network's test error at the chosen epoch.
std::vector<double> summarise(const Plan& plan, const Records& records, std::int64_t candidate,
                              std::int64_t repeats, StudyRow& row) {
  const std::int64_t count = repeats * plan.folds();
  const auto network = [&](std::int64_t i) { return i * std::ssize(plan.candidates) + candidate; };
  const auto mean_curve = [&](double EpochRecord::* field) {
    std::vector<double> curve(plan.epochs, 0);
    for (std::int64_t i = 0; i < count; ++i) {
      std::ranges::transform(curve, records.of(network(i)), curve.begin(), std::plus<>(), {},
                             field);
    }
    for (double& sum : curve) {
      sum /= static_cast<double>(count);
    }
    return curve;
  };
  row.training_loss_curve = mean_curve(&EpochRecord::training_loss);
  row.test_error_curve = mean_curve(&EpochRecord::test_error);
  if (plan.validates()) {
    row.validation_error_curve = mean_curve(&EpochRecord::validation_error);
  }
  const std::size_t chosen =
      place_of_lowest(plan.validates() ? row.validation_error_curve : row.test_error_curve);

  std::vector<double> errors;
  for (std::int64_t i = 0; i < count; ++i) {
    errors.push_back(records.of(network(i))[chosen].test_error);
    row.failed += records.outcomes[network(i)] == Outcome::failed ? 1 : 0;
  }
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    row.errors.push_back(
        studies::mean(std::span(errors).subspan(repeat * plan.folds(), plan.folds())));
  }
  row.epoch = static_cast<std::int64_t>(chosen) + 1;
  row.error = row.test_error_curve[chosen];
  row.std = studies::standard_deviation(row.errors);
  return errors;
}

StudyResult collect(const Plan& plan, const Records& records) {
  const auto finished =
      std::ranges::find(records.outcomes, Outcome::unfinished) - records.outcomes.begin();
  StudyResult result{.rows = {}, .repeats = finished / plan.networks_per_repeat()};
  result.cancelled = result.repeats < plan.options.repeats;
  if (result.repeats == 0) {
    return result;
  }
  std::vector<std::vector<double>> network_errors;
  std::vector<double> mean_errors;
  for (const std::string& loss : plan.options.losses) {
    for (const std::vector<std::int64_t>& hidden : plan.options.hidden) {
      StudyRow& row = result.rows.emplace_back();
      row.loss = loss;
      row.hidden = hidden;
      network_errors.push_back(
          summarise(plan, records, std::ssize(network_errors), result.repeats, row));
      mean_errors.push_back(row.error);
    }
  }
  result.best = place_of_lowest(mean_errors);
  for (std::size_t i = 0; i < result.rows.size(); ++i) {
    std::vector<double> differences = network_errors[i];
    std::ranges::transform(differences, network_errors[result.best], differences.begin(),
                           std::minus<>());
    result.rows[i].p_value = studies::corrected_p_value(differences, plan.test_ratio());
  }
  return result;
}

enum class StudyEngine : std::uint8_t { resident, autograd, fused };

/// A network that is small enough for the chip, but has an optimiser or a loss that it lacks,
/// trains sooner on the CPU than through autograd.
StudyEngine choose_engine(const Plan& plan, const studies::Candidate& candidate) {
  if (!studies::has_resident_engine(plan.device) ||
      plan.options.optimizer == Optimizer::levenberg_marquardt) {
    return StudyEngine::fused;
  }
  if (!studies::fits_on_chip(plan, candidate)) {
    return StudyEngine::autograd;
  }
  const bool is_own = candidate.loss.descended.loss->op_namespace == formula::kOwnNamespace;
  return is_own && plan.options.optimizer == Optimizer::adaptive ? StudyEngine::resident
                                                                 : StudyEngine::fused;
}

void train_own_networks(const Plan& plan, Records& records) {
  const std::vector<std::int64_t> own = plan.own_networks();
  std::vector<StudyEngine> engines;
  engines.reserve(plan.candidates.size());
  for (const studies::Candidate& candidate : plan.candidates) {
    engines.push_back(choose_engine(plan, candidate));
  }
  const auto networks_of = [&](StudyEngine engine) {
    std::vector<std::int64_t> networks = own;
    std::erase_if(networks, [&](std::int64_t network) {
      return engines[plan.identify(network).candidate] != engine;
    });
    return networks;
  };

  studies::WorkQueue queue(std::ssize(own), plan.options.on_progress);
  const auto work_through = [&](const std::vector<std::int64_t>& networks, auto runner) {
    while (const auto place = queue.take()) {
      const std::int64_t network = networks[*place];
      records.outcomes[network] = runner.train(plan.identify(network), records.of(network),
                                               [&] { return queue.keep_going(); });
      queue.finish(1);
    }
  };
  queue.report();
  studies::train_resident(plan, networks_of(StudyEngine::resident), records, queue);
  const auto large = networks_of(StudyEngine::autograd);
  queue.run(std::ssize(large), 1, [&] { work_through(large, studies::AutogradRunner(plan)); });
  const auto small = networks_of(StudyEngine::fused);
  queue.run(std::ssize(small), at::get_num_threads(),
            [&] { work_through(small, studies::Runner(plan)); });
  queue.report();
}

}  // namespace

StudyResult study(const at::Tensor& features, const at::Tensor& targets,
                  const StudyOptions& options) {
  const Plan plan(features, targets, options);
  Records records(plan);
  train_own_networks(plan, records);
  if (options.sharing.ranks > 1) {
    records.merge(options.sharing);
  }
  return collect(plan, records);
}

}  // namespace losskit
