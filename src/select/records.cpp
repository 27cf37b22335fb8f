#include "select/records.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace losskit::select {
namespace {

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// With n - 1 degrees of freedom; 0 for a single value.
double standard_deviation(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return std::sqrt(squares / std::max(static_cast<double>(values.size()) - 1, 1.0));
}

/// The first of the lowest; NaN counts as the highest.
std::size_t place_of_lowest(std::span<const double> values) {
  const auto number = [](double value) { return std::isnan(value) ? HUGE_VAL : value; };
  return std::ranges::min_element(values, {}, number) - values.begin();
}

}  // namespace

Records::Records(const Plan& plan)
    : outcomes(plan.networks()),
      plan_(plan),
      // NOLINTNEXTLINE(*-avoid-c-arrays)
      records_(std::make_unique_for_overwrite<EpochRecord[]>(plan.networks() * plan.epochs)) {}

void Records::merge(const Sharing& sharing) {
  // Each number is added to zeros, and so stays exact.
  const std::int64_t networks = plan_.networks();
  for (std::int64_t network = 0; network < networks; ++network) {
    if (outcomes[network].is_finished == 0) {
      std::ranges::fill(of(network), EpochRecord{});
    }
  }
  sharing.sum_over_ranks(
      at::from_blob(outcomes.data(), {networks, sizeof(Outcome) / sizeof(std::int32_t)}, at::kInt));
  sharing.sum_over_ranks(
      at::from_blob(records_.get(), {networks * plan_.epochs, sizeof(EpochRecord) / sizeof(double)},
                    at::kDouble));
}

std::vector<double> Records::summarise(std::int64_t entrant, std::int64_t repeats,
                                       StudyRow& row) const {
  const std::int64_t count = repeats * plan_.folds();
  const auto network = [&](std::int64_t i) { return i * std::ssize(plan_.entrants) + entrant; };
  const auto mean_curve = [&](double EpochRecord::* field) {
    std::vector<double> curve(plan_.epochs, 0);
    for (std::int64_t i = 0; i < count; ++i) {
      std::ranges::transform(curve, of(network(i)), curve.begin(), std::plus<>(), {}, field);
    }
    for (double& sum : curve) {
      sum /= static_cast<double>(count);
    }
    return curve;
  };
  row.training_loss_curve = mean_curve(&EpochRecord::training_loss);
  row.test_error_curve = mean_curve(&EpochRecord::test_error);
  if (plan_.validates()) {
    row.validation_error_curve = mean_curve(&EpochRecord::validation_error);
  }

  // An epoch at which any network still had a wider loss would credit the wrong one.
  std::size_t first = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    first = std::max<std::size_t>(first, outcomes[network(i)].wide_epochs);
    row.failed += outcomes[network(i)].has_failed;
  }
  const std::span decisive(plan_.validates() ? row.validation_error_curve : row.test_error_curve);
  const std::size_t chosen = first + place_of_lowest(decisive.subspan(first));

  std::vector<double> errors(count);
  for (std::int64_t i = 0; i < count; ++i) {
    errors[i] = of(network(i))[chosen].test_error;
  }
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    row.errors.push_back(mean(std::span(errors).subspan(repeat * plan_.folds(), plan_.folds())));
  }
  row.epoch = static_cast<std::int64_t>(chosen) + 1;
  row.error = row.test_error_curve[chosen];
  row.std = standard_deviation(row.errors);
  return errors;
}

StudyResult Records::summarise() const {
  const StudyOptions& options = plan_.options;
  const auto finished = std::ranges::find(outcomes, 0, &Outcome::is_finished) - outcomes.begin();
  StudyResult result{.rows = {}, .repeats = finished / plan_.networks_per_repeat()};
  result.cancelled = result.repeats < options.repeats;
  if (result.repeats == 0) {
    return result;
  }
  std::vector<std::vector<double>> network_errors;
  std::vector<double> mean_errors;
  for (const std::string& loss : options.losses) {
    for (const std::vector<std::int64_t>& hidden : options.hidden) {
      StudyRow& row = result.rows.emplace_back();
      row.loss = loss;
      row.hidden = hidden;
      network_errors.push_back(summarise(std::ssize(network_errors), result.repeats, row));
      mean_errors.push_back(row.error);
    }
  }
  result.best = place_of_lowest(mean_errors);
  const double test_ratio =
      plan_.validates() ? (1 - options.train_fraction) / 2 / options.train_fraction : 1;
  for (std::size_t i = 0; i < result.rows.size(); ++i) {
    std::vector<double> differences = network_errors[i];
    std::ranges::transform(differences, network_errors[result.best], differences.begin(),
                           std::minus<>());
    result.rows[i].p_value = corrected_p_value(differences, test_ratio);
  }
  return result;
}

double two_sided_p_value(double t, std::int64_t degrees_of_freedom) {
  // The finite series for whole degrees of freedom: Abramowitz and Stegun, 26.7.3 and 26.7.4.
  const double angle = std::atan(std::abs(t) / std::sqrt(static_cast<double>(degrees_of_freedom)));
  const double cosine = std::cos(angle);
  const bool odd = degrees_of_freedom % 2 == 1;
  double series = 0;
  double term = odd ? cosine : 1;
  for (std::int64_t power = odd ? 1 : 0; power + 2 <= degrees_of_freedom; power += 2) {
    series += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  series *= std::sin(angle);
  return std::clamp(1 - (odd ? (angle + series) * 2 / std::numbers::pi : series), 0.0, 1.0);
}

double corrected_p_value(std::span<const double> differences, double test_ratio) {
  const std::int64_t count = std::ssize(differences);
  const double centre = mean(differences);
  if (count < 2 || centre == 0) {
    return 1;
  }
  const double spread =
      standard_deviation(differences) * std::sqrt(1 / static_cast<double>(count) + test_ratio);
  return two_sided_p_value(centre / spread, count - 1);
}

}  // namespace losskit::select
