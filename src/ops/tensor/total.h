#pragma once

#include "ops/tensor/expr.h"

namespace losskit::ops {

/// The sum of x over the graph's samples, or else over its elements.
Expr total(Graph& graph, const Expr& x, bool over_samples);

}  // namespace losskit::ops
