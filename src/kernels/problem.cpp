#include "kernels/problem.h"

#include <algorithm>
#include <numeric>

namespace losskit {

c10::SmallVector<Operand*, 8> operands_of(Problem& problem) {
  c10::SmallVector<Operand*, 8> present;
  for (Operand* operand :
       {&problem.input, &problem.target, &problem.weight, &problem.upstream, &problem.values,
        &problem.input_gradient, &problem.target_gradient, &problem.weight_gradient}) {
    if (operand->data != nullptr) {
      present.push_back(operand);
    }
  }
  return present;
}

void simplify_layout(Problem& problem) {
  const auto operands = operands_of(problem);
  const auto stride_of = [&](std::int64_t d) {
    return problem.input.strides[d] != 0 || problem.target.data == nullptr
               ? problem.input.strides[d]
               : problem.target.strides[d];
  };
  Extents order = problem.sizes;
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return stride_of(a) != stride_of(b) ? stride_of(a) > stride_of(b) : a < b;
  });

  Extents sizes{1, 1};
  Extents sources{-1, -1};
  for (const std::int64_t d : order) {
    if (problem.sizes[d] == 1) {
      continue;
    }
    const std::int64_t last = sources.back();
    if (last < 0 || std::all_of(
                        operands.begin(), operands.end(),
                        [&](const Operand* operand) {
                          return operand->strides[last] == operand->strides[d] * problem.sizes[d];
                        })) {
      sizes.back() *= problem.sizes[d];
      sources.back() = d;
    } else {
      sizes.push_back(problem.sizes[d]);
      sources.push_back(d);
    }
  }
  for (Operand* operand : operands) {
    Extents strides;
    for (const std::int64_t d : sources) {
      strides.push_back(d < 0 ? 1 : operand->strides[d]);
    }
    operand->strides = strides;
  }
  problem.sizes = sizes;
}

}  // namespace losskit
