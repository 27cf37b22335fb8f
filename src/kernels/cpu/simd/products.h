// Matrix products on planes, blocked so that the sums stay in registers.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/cpu/layer.h"
#include "kernels/cpu/simd/vec.h"

namespace losskit::cpu::LOSSKIT_ISA {

using Floats = Vec<float>;

#if defined(__AVX512F__) || defined(__aarch64__)  // 32 vector registers
inline constexpr int kMostOutputs = 6;
inline constexpr int kMostVectors = 6;
inline constexpr int kMostSums = 24;
inline constexpr int kMostOuterOutputs = 6;
#else
inline constexpr int kMostOutputs = 4;
inline constexpr int kMostVectors = 4;
inline constexpr int kMostSums = 12;
inline constexpr int kMostOuterOutputs = 3;
#endif

/// Calls visit(0), ..., visit(kCount - 1), so that arrays indexed by it can live in registers.
template <int kCount, class Visit>
void unrolled(Visit visit) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (visit(I), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

/// Cuts [0, size) into blocks of nearly equal length, since a short one would leave the multipliers
/// waiting. Calls visit(first, length).
template <int kLongest, class Visit>
void for_each_block(std::int64_t size, Visit visit) {
  for (std::int64_t first = 0; first < size;) {
    const std::int64_t left = size - first;
    const std::int64_t length = left <= kLongest                     ? left
                                : left <= std::int64_t{2} * kLongest ? (left + 1) / 2
                                : left <= std::int64_t{3} * kLongest ? (left + 2) / 3
                                                                     : kLongest;
    visit(first, length);
    first += length;
  }
}

// NOLINTBEGIN(*-avoid-c-arrays)

template <int kOutputs, int kVectors>
[[gnu::flatten]] void multiply_block(const Product& p, std::int64_t output, std::int64_t row) {
  const std::int64_t rows = p.rows;
  const float* bias = p.bias;
  Floats sums[kOutputs][kVectors];
  unrolled<kOutputs>([&](int o) {
    const Floats start = bias != nullptr ? bias[output + o] : 0.0F;
    unrolled<kVectors>([&](int v) { sums[o][v] = start; });
  });

  const float* weights = p.weights + output * p.output_stride;
  const float* from = p.from + row;
  for (std::int64_t i = 0; i < p.inputs; ++i, weights += p.input_stride, from += rows) {
    Floats x[kVectors];
    unrolled<kVectors>([&](std::int64_t v) { x[v] = Floats::load(from + v * Floats::kLanes); });
    unrolled<kOutputs>([&](int o) {
      const Floats weight = weights[o * p.output_stride];
      unrolled<kVectors>([&](int v) { sums[o][v] = sums[o][v] + weight * x[v]; });
    });
  }

  float* block = p.to + output * rows + row;
  const auto store_all = [&](auto finish) {
    unrolled<kOutputs>([&](int o) {
      unrolled<kVectors>([&](std::int64_t v) {
        float* to = block + o * rows + v * Floats::kLanes;
        finish(sums[o][v], to).store(to);
      });
    });
  };
  if (bias != nullptr) {
    store_all([](Floats sum, const float*) { return sum; });
  } else {
    store_all([](Floats sum, const float* to) { return sum * Floats::load(to); });
  }
}

using Block = void (*)(const Product&, std::int64_t output, std::int64_t row);

template <int kOutputs, int kVectors>
constexpr Block block_or_null() {
  if constexpr (kOutputs * kVectors <= kMostSums) {
    return multiply_block<kOutputs, kVectors>;
  } else {
    return nullptr;
  }
}

[[gnu::flatten]] inline void multiply(const Product& p) {
  static constexpr auto kBlocks = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array<Block, sizeof...(I)>{
        block_or_null<I / kMostVectors + 1, I % kMostVectors + 1>()...};
  }(std::make_integer_sequence<int, kMostOutputs * kMostVectors>{});

  const auto in_blocks_of = [&]<int kVectors>() {
    for_each_block<kVectors>(
        p.rows / Floats::kLanes, [&](std::int64_t vector, std::int64_t vectors) {
          for_each_block<kMostOutputs>(p.outputs, [&](std::int64_t output, std::int64_t outputs) {
            kBlocks[(outputs - 1) * kMostVectors + vectors - 1](p, output, vector * Floats::kLanes);
          });
        });
  };
  // A narrow layer has registers to spare for more samples.
  if (p.outputs * kMostVectors <= kMostSums) {
    in_blocks_of.operator()<kMostVectors>();
  } else {
    in_blocks_of.operator()<kMostSums / kMostOutputs>();
  }
}

/// Within each group of 4 lanes, pairs of kRun lanes taken in turn from a and b; kUpper picks
/// which of the two possible sets.
template <int kRun, int kUpper>
struct Weave {
  static constexpr int lane(int i) {
    const int within = kRun == 1 ? i % 4 / 2 : i % 2;
    return i / 4 * 4 + 2 * kUpper + within + i / kRun % 2 * Floats::kLanes;
  }
};

/// The sum over the lanes of each of four vectors.
inline Native<float, 4> four_sums(const Floats (&x)[kSumsAtOnce]) {
  const auto merge = []<int kRun>(Floats a, Floats b) {
    return shuffle<Weave<kRun, 0>>(a, b) + shuffle<Weave<kRun, 1>>(a, b);
  };
  Floats sums =
      merge.operator()<2>(merge.operator()<1>(x[0], x[1]), merge.operator()<1>(x[2], x[3]));
  if constexpr (Floats::kLanes > 8) {
    sums = sums + shuffle<SwapLanes<8 % Floats::kLanes>>(sums, sums);
  }
  if constexpr (Floats::kLanes > 4) {
    sums = sums + shuffle<SwapLanes<4 % Floats::kLanes>>(sums, sums);
  }
  return __builtin_shufflevector(sums.lanes, sums.lanes, 0, 1, 2, 3);
}

template <int kOutputs>
[[gnu::flatten]] void accumulate_block(const OuterProduct& shared, std::int64_t output) {
  const OuterProduct p = shared;
  const std::int64_t length = OuterProduct::row_length(p.inputs);
  const float* left = p.left + output * p.rows;
  for (std::int64_t input = 0; input < length; input += kSumsAtOnce) {
    const float* right[kSumsAtOnce];
    unrolled<kSumsAtOnce>(
        [&](int i) { right[i] = input + i < p.inputs ? p.right + (input + i) * p.rows : p.ones; });
    Floats sums[kOutputs][kSumsAtOnce];
    unrolled<kOutputs>([&](int o) { unrolled<kSumsAtOnce>([&](int i) { sums[o][i] = 0; }); });

    for (std::int64_t row = 0; row < p.rows; row += Floats::kLanes) {
      Floats x[kSumsAtOnce];
      unrolled<kSumsAtOnce>([&](int i) { x[i] = Floats::load(right[i] + row); });
      unrolled<kOutputs>([&](int o) {
        const Floats delta = Floats::load(left + o * p.rows + row);
        unrolled<kSumsAtOnce>([&](int i) { sums[o][i] = sums[o][i] + delta * x[i]; });
      });
    }

    unrolled<kOutputs>([&](int o) {
      float* to = p.sums + (output + o) * length + input;
      Native<float, 4> total;
      std::memcpy(&total, to, sizeof(total));
      total += four_sums(sums[o]);
      std::memcpy(to, &total, sizeof(total));
    });
  }
}

// NOLINTEND(*-avoid-c-arrays)

[[gnu::flatten]] inline void accumulate(const OuterProduct& p) {
  static constexpr auto kBlocks = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{accumulate_block<I + 1>...};
  }(std::make_integer_sequence<int, kMostOuterOutputs>{});

  for_each_block<kMostOuterOutputs>(p.outputs, [&](std::int64_t output, std::int64_t outputs) {
    kBlocks[outputs - 1](p, output);
  });
}

}  // namespace losskit::cpu::LOSSKIT_ISA
