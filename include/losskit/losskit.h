#pragma once

// IWYU pragma: begin_exports
#include "losskit/classification.h"
#include "losskit/fit.h"
#include "losskit/losses.h"
#include "losskit/mlp.h"
#include "losskit/nn.h"
#include "losskit/study.h"
#include "losskit/torchscript.h"
// IWYU pragma: end_exports
