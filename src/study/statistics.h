#pragma once

#include <cstdint>
#include <span>

namespace losskit::studies {

double mean(std::span<const double> values);

/// With n - 1 degrees of freedom; 0 for a single value.
double standard_deviation(std::span<const double> values);

/// P(|T| > |t|) for Student's T.
double two_sided_p_value(double t, std::int64_t degrees_of_freedom);

/// The corrected resampled t-test of Nadeau and Bengio (2003), on paired differences in test error.
/// Random splits of one table overlap, so the variance of the mean is taken as (1/n + test rows /
/// training rows) times that of one difference, and does not vanish as n grows.
double corrected_p_value(std::span<const double> differences, double test_ratio);

}  // namespace losskit::studies
