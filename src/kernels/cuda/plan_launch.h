#pragma once

#include "kernels/cuda/launches.h"
#include "kernels/problem.h"

namespace losskit::gpu {

/// Lays out a problem whose terms have at most kMostRowDims dimensions, and sizes its grid.
LossLaunch plan_launch(Problem problem);

}  // namespace losskit::gpu
