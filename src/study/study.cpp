#include "losskit/study.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "study/plan.h"
#include "study/runner.h"
#include "study/statistics.h"
#include "study/work_queue.h"

namespace losskit {
namespace {

using studies::EpochRecord;
using studies::Outcome;
using studies::Plan;

/// What every network left.
// NOLINTBEGIN(*-avoid-c-arrays): a vector would zero gigabytes before the first network starts
class Records {
 public:
  explicit Records(const Plan& plan)
      : outcomes(plan.networks(), Outcome::unfinished),
        epochs_(plan.epochs),
        records_(std::make_unique_for_overwrite<EpochRecord[]>(plan.networks() * plan.epochs)) {}

  [[nodiscard]] std::span<EpochRecord> of(std::int64_t network) const {
    return {records_.get() + network * epochs_, static_cast<std::size_t>(epochs_)};
  }

  /// Takes in the other processes' networks. Each number is added to zeros, and so stays exact.
  void merge(const Sharing& sharing) {
    const std::int64_t networks = std::ssize(outcomes);
    for (std::int64_t network = 0; network < networks; ++network) {
      if (outcomes[network] == Outcome::unfinished) {
        std::ranges::fill(of(network), EpochRecord{});
      }
    }
    static_assert(static_cast<int>(Outcome::unfinished) == 0);
    sharing.sum_over_ranks(at::from_blob(outcomes.data(), networks, at::kByte));
    constexpr std::int64_t kFields = sizeof(EpochRecord) / sizeof(double);
    sharing.sum_over_ranks(
        at::from_blob(records_.get(), networks * epochs_ * kFields, at::kDouble));
  }

  std::vector<Outcome> outcomes;

 private:
  std::int64_t epochs_;
  std::unique_ptr<EpochRecord[]> records_;
};
// NOLINTEND(*-avoid-c-arrays)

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

}  // namespace

StudyResult study(const at::Tensor& features, const at::Tensor& targets,
                  const StudyOptions& options) {
  const Plan plan(features, targets, options);
  Records records(plan);
  const std::vector<std::int64_t> own = plan.own_networks();
  studies::WorkQueue queue(std::ssize(own), options.on_progress);
  queue.run([&] {
    studies::Runner runner(plan);
    while (const auto place = queue.take()) {
      const std::int64_t network = own[*place];
      records.outcomes[network] = runner.train(plan.identify(network), records.of(network),
                                               [&] { return queue.keep_going(); });
      queue.finish_one();
    }
  });
  if (options.sharing.ranks > 1) {
    records.merge(options.sharing);
  }
  return collect(plan, records);
}

}  // namespace losskit
