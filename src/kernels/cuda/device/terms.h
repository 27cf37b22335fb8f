// A thread's terms, for any formula and any kind of row.
#pragma once

#include <cstddef>
#include <utility>

#include "formula/domain.h"
#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/reduce.h"
#include "kernels/masking.h"
#include "losskit/formula/lane.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

template <class Formula>
inline constexpr bool kIsPooled = Formula::family == formula::Family::log_mean;

template <class Formula, class T>
LOSSKIT_DEVICE auto bind_lanes(const formula::Values& values) {
  return formula::bind_parameters<Formula>(values,
                                           [&](std::size_t i) { return Lane<T>(values[i]); });
}

/// The RowTerm of any formula. A log-mean loss adds to `totals` all but the term itself.
template <class Formula, class Row, class Bound, class Number = typename Row::Number>
LOSSKIT_DEVICE auto evaluate_term(const Row& row, const Bound& parameters, Number offset,
                                  Number weight, bool wants_value, Totals& totals) {
  if constexpr (kIsPooled<Formula>) {
    const Number s = formula::squared_norm(row);
    const auto term = formula::evaluate_with<Formula>(parameters, s - offset);
    if (weight.value != 0) {
      totals.add({.mass = (weight * (0.5 * term.weight)).value,
                  .smallest_norm = s.value,
                  .largest_norm = s.value});
    }
    return formula::as_row_term(term);
  } else {
    return formula::evaluate_row<Formula>(row, parameters, wants_value);
  }
}

/// The host has checked the parameters that it could read; this checks the others.
template <class Formula, std::size_t kIndex = 0>
LOSSKIT_DEVICE formula::Values load_parameters(const LossLaunch& launch) {
  if constexpr (kIndex == Formula::parameters.size()) {
    return {};
  } else {
    constexpr formula::Domain kDomain = Formula::parameters[kIndex].domain;
    formula::Values values = load_parameters<Formula, kIndex + 1>(launch);
    values[kIndex] = load(launch.parameters[kIndex]);
    if (launch.parameters[kIndex].data != nullptr && block_index() + thread_index() == 0) {
      require(formula::is_within(kDomain, values[kIndex]),
              "a loss's parameter, given as a tensor, is outside its range");
    }
    return values;
  }
}

template <class Formula, class Number>
LOSSKIT_DEVICE void check_inputs(Number y, Number t, Number weight) {
  if constexpr (formula::RejectsInputs<Formula>) {
    constexpr const char* kRequirement = Formula::requirement.data();
    require(!(Formula::rejects(y, t) & (weight != 0)).holds, kRequirement);
  }
}

/// The whole block must call it.
template <class Formula>
LOSSKIT_DEVICE void leave_totals(const LossLaunch& launch, const Totals& own) {
  if (launch.partial_totals != nullptr) {
    const Totals totals = sum_over(kThreads, own, kIsPooled<Formula>);
    if (thread_index() == 0) {
      launch.partial_totals[block_index()] = totals;
    }
  }
}

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
