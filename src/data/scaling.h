// Centres and spreads of a Dataset. A row counts by its weight, as that many copies of it would.
#pragma once

#include <span>

#include "data/dataset.h"
#include "model/scaling.h"

namespace losskit::data {

/// By mean and standard deviation. NaN is left out, and a constant column gets a scale of 1.
Scaling scale_features(const Dataset& dataset);

/// The same, or by median and MAD, which outliers cannot move.
Scaling scale_targets(const Dataset& dataset, bool robustly);

/// The robust deviation about 0 of residuals [rows, outputs], which it may change. `weights` is
/// empty or has one for each row.
double robust_deviation(std::span<float> residuals, std::span<const float> weights);

}  // namespace losskit::data
