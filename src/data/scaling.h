// Centres and spreads of a Dataset. A row counts by its weight, as that many copies of it would.
#pragma once

#include <span>

#include "data/dataset.h"
#include "model/scaling.h"

namespace losskit::data {

/// By mean and standard deviation. NaN is left out. A column that is constant but for rounding is
/// scaled by its size, or by 1 if that is more, so that a later change in it stays small.
Scaling scale_features(const Dataset& dataset);

/// By mean and standard deviation, or by median and MAD, which outliers cannot move.
Scaling scale_targets(const Dataset& dataset, bool robustly);

/// The robust deviation about 0 of residuals [rows, outputs], for the output that has the largest.
/// One for all outputs together would make outliers of a noisy one's. `weights` is empty or has one
/// for each row.
double robust_deviation(std::span<const float> residuals, std::int64_t outputs,
                        std::span<const float> weights);

}  // namespace losskit::data
