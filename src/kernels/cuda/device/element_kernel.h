// A loss with a term per element. Each thread takes a pack at a time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/device/terms.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

/// The Row of one element.
template <class T>
struct Element {
  using Number = Lane<T>;
  [[nodiscard]] LOSSKIT_DEVICE Number input() const { return y; }
  [[nodiscard]] LOSSKIT_DEVICE Number target() const { return t; }

  Number y, t;
};

template <class Formula, class T, bool kUsual>
struct ElementKernel {
  using Memory = Access<T, kUsual>;
  using Argument = LossLaunch;
  using Number = Lane<T>;
  static constexpr int kBlockSize = kThreads;
  static constexpr int kBlocksAtOnce = (std::is_same_v<T, float> ? 3 : 2) + (kUsual ? 1 : 0);

  LOSSKIT_DEVICE static void run(const LossLaunch& launch) {
    const Factors factors = launch.factors.get();
    const auto parameters = bind_lanes<Formula, T>(load_parameters<Formula>(launch));
    const Shape& shape = launch.shape;
    const std::int64_t packs_per_row = divide_up(shape.columns, kPack);
    const std::int64_t rows = kUsual ? 1 : shape.rows;
    Totals totals;
    for (std::int64_t pack = std::int64_t{block_index()} * kThreads + thread_index();
         pack < rows * packs_per_row; pack += std::int64_t{block_count()} * kThreads) {
      const std::int64_t row = rows == 1 ? 0 : pack / packs_per_row;
      const std::int64_t column = (pack - row * packs_per_row) * kPack;
      totals.value += take_pack(launch, parameters, factors, row, column);
    }
    leave_totals<Formula>(launch, totals);
  }

 private:
  /// Returns the sum of its weighted terms.
  template <class Bound>
  LOSSKIT_DEVICE static T take_pack(const LossLaunch& launch, const Bound& parameters,
                                    const Factors& factors, std::int64_t row, std::int64_t column) {
    const int count = count_columns(column, launch.shape.columns);
    const auto place = [&](const Array& array) {
      return Memory::row_start(array, launch.shape, row) + column * Memory::stride(array);
    };
    const auto fetch_or_ones = [&](const Array& array) {
      return Memory::has_unusual(array) ? Memory::fetch(array, place(array), count)
                                        : Pack<T>{{1, 1, 1, 1}};
    };
    Pack<T> y = Memory::fetch(launch.input, place(launch.input), count);
    Pack<T> t = Memory::fetch(launch.target, place(launch.target), count);
    Pack<T> weights = fetch_or_ones(launch.weight);
    Pack<T> upstreams = fetch_or_ones(launch.upstream);
    y = Memory::decode(launch.input, y, count);
    t = Memory::decode(launch.target, t, count);
    if constexpr (!kUsual) {
      weights = Memory::decode(launch.weight, weights, count);
      upstreams = Memory::decode(launch.upstream, upstreams, count);
    }

    Pack<T> values, in_input, in_target, in_weight;  // NOLINT(readability-isolate-declaration)
    LOSSKIT_UNROLL
    for (int i = 0; i < kPack; ++i) {
      const Number weight = weights.at[i];
      const auto upstream = masked_product<Number>(upstreams.at[i], factors.scale);
      const Number factor = masked_product(weight, upstream);
      const Element<T> element{y.at[i], t.at[i]};
      check_inputs<Formula>(element.y, element.t, Number(i < count ? weight : 0));
      const auto term = formula::evaluate_row<Formula>(element, parameters);
      const auto gradient = term.gradient(element.y, element.t, Number(0));
      values.at[i] = i < count ? masked_product(weight, term.value).value : 0;
      in_input.at[i] = masked_product(factor, gradient.input).value;
      in_target.at[i] = masked_product(factor, gradient.target).value;
      in_weight.at[i] =
          weight_gradient<Number>(weight, upstream, term.value, factors.baseline).value;
    }

    const auto store_if_wanted = [&](const Array& array, const Pack<T>& pack) {
      if (Memory::has_unusual(array)) {
        Memory::store(array, place(array), count, pack);
      }
    };
    if (launch.input_gradient.data != nullptr) {
      Memory::store(launch.input_gradient, place(launch.input_gradient), count, in_input);
    }
    store_if_wanted(launch.values, values);
    store_if_wanted(launch.target_gradient, in_target);
    store_if_wanted(launch.weight_gradient, in_weight);
    return (values.at[0] + values.at[1]) + (values.at[2] + values.at[3]);
  }
};

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
