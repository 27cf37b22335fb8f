#include "study/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace losskit::studies {

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double standard_deviation(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return std::sqrt(squares / std::max(static_cast<double>(values.size()) - 1, 1.0));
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

}  // namespace losskit::studies
