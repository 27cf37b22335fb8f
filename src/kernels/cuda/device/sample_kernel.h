// A loss with a term per sample, and any loss from logits and labels.
#pragma once

#include <cstdint>

#include "kernels/cuda/device/element_kernel.h"
#include "kernels/cuda/device/group_row.h"
#include "kernels/cuda/device/terms.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

/// An element loss, summed over a sample's outputs.
template <class Formula>
struct SumOf {
  static constexpr formula::Family family = formula::Family::summed_pair;
  static constexpr auto parameters = Formula::parameters;

  template <class T>
  LOSSKIT_DEVICE static formula::PairTerm<Lane<T>> evaluate(Lane<T> y, Lane<T> t, auto... each) {
    const auto term = formula::evaluate_row<Formula>(Element<T>{y, t}, std::tuple(each...));
    return {term.value, term.gradient(y, t, Lane<T>(0))};
  }
};

template <class Formula>
inline constexpr bool kTakesOnlyLabels = false;
template <class Formula>
inline constexpr bool kTakesOnlyLabels<SumOf<Formula>> = true;

template <class Formula, class T, bool kUsual>
struct SampleKernel {
  using Memory = Access<T, kUsual>;
  using Argument = LossLaunch;
  using Number = Lane<T>;
  static constexpr int kBlockSize = kThreads;
  static constexpr int kBlocksAtOnce = kUsual ? 3 : 2;

  LOSSKIT_DEVICE static void run(const LossLaunch& launch) {
    const Factors factors = launch.factors.get();
    if (launch.only_with_offset && factors.offset == 0) {
      return;
    }
    const auto parameters = bind_lanes<Formula, T>(load_parameters<Formula>(launch));
    const int rows_per_block = kThreads / launch.group;
    const int row_in_block = thread_index() / launch.group;
    Totals totals;
    for (std::int64_t first = std::int64_t{block_index()} * rows_per_block;
         first < launch.shape.rows; first += std::int64_t{block_count()} * rows_per_block) {
      // A group past the end has to keep in step. It repeats a row, and writes nothing.
      const bool spare = first + row_in_block >= launch.shape.rows;
      take_sample(launch, parameters, factors, spare ? first : first + row_in_block, spare, totals);
    }
    leave_totals<Formula>(launch, totals);
  }

 private:
  template <class Bound>
  LOSSKIT_DEVICE static void take_sample(const LossLaunch& launch, const Bound& parameters,
                                         const Factors& factors, std::int64_t index, bool spare,
                                         Totals& totals) {
    const auto place = [&](const Array& array) {
      return Memory::row_start(array, launch.shape, index);
    };
    const auto load_or_one = [&](const Array& array) -> Number {
      return array.data != nullptr ? load_one<T>(array.data, array.type, place(array)) : 1;
    };
    const Number weight = load_or_one(launch.weight);
    const auto upstream = masked_product<Number>(load_or_one(launch.upstream), factors.scale);
    const GroupRow<T, kUsual> row(launch, index);
    if (formula::RejectsInputs<Formula> && launch.wants_value) {
      row.visit([&](Number y, Number t, Number) { check_inputs<Formula>(y, t, weight); });
    }

    const bool leads = !spare && (thread_index() & (launch.group - 1)) == 0;
    const auto term =
        evaluate_term<Formula>(row, parameters, Number(factors.offset), leads ? weight : Number(0),
                               launch.wants_value, totals);
    if (leads && launch.wants_value) {
      const T value = masked_product(weight, term.value).value;
      totals.value += value;
      if (launch.values.data != nullptr) {
        store_one(launch.values, place(launch.values), value);
      }
      if (Memory::has_unusual(launch.weight_gradient)) {
        store_one(launch.weight_gradient, place(launch.weight_gradient),
                  weight_gradient<Number>(weight, upstream, term.value, factors.baseline).value);
      }
    }

    const Number factor = masked_product(weight, upstream);
    if (launch.input_gradient.data != nullptr) {
      const Output output = launch.coding.output;
      const auto in_output = [&](Number y, Number t, Number k) {
        return masked_product(factor, term.gradient(y, t, k).input);
      };
      const auto share = [&](Number y, Number t, Number k) {
        return masked_product(in_output(y, t, k), y);
      };
      const Number mean = output == Output::softmax ? row.sum(share) : Number(0);
      if (!spare) {
        row.fill(launch.input_gradient, index, [&](Number y, Number t, Number k) {
          const Number g = in_output(y, t, k);
          if (output == Output::linear) {
            return g;
          }
          return output == Output::softmax ? back_through_softmax(y, g, mean)
                                           : back_through_squashing(y, g, output);
        });
      }
    }
    if (!kTakesOnlyLabels<Formula> && Memory::has_unusual(launch.target_gradient) && !spare) {
      row.fill(launch.target_gradient, index, [&](Number y, Number t, Number k) {
        return masked_product(factor, term.gradient(y, t, k).target);
      });
    }
  }
};

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
