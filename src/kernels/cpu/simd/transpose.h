// Turns narrow rows into one plane per output, and back, in registers.
//
// L rows of width W fill W vectors of L lanes. Interleaving the two halves of those n elements (a
// zip) moves element i to 2i mod (n - 1). So log2(L) zips move element rW + k to kL + r, which is
// the transposition, whatever W is. If W is a power of two, log2(W) unzips do the same.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "kernels/cpu/simd/vec.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

template <class T, int kWidth>
struct RowBlock {
  static constexpr int kLanes = Vec<T>::kLanes;
  static constexpr bool kUnzipsToPlanes = std::has_single_bit(unsigned{kWidth}) && kWidth < kLanes;
  static constexpr int kRounds = std::countr_zero(unsigned{kUnzipsToPlanes ? kWidth : kLanes});

  Vec<T> vectors[kWidth];  // NOLINT(*-avoid-c-arrays): std::array would be shared between builds

  /// Interleaves one half of a with one half of b.
  template <int kHalfOfA, int kHalfOfB>
  struct Interleave {
    static constexpr int lane(int i) {
      return i / 2 + (i % 2 == 0 ? kHalfOfA : 2 + kHalfOfB) * (kLanes / 2);
    }
  };

  /// The even or odd lanes of a, then the even or odd lanes of b.
  template <int kParityOfA, int kParityOfB>
  struct Alternate {
    static constexpr int lane(int i) { return 2 * i + (i < kLanes / 2 ? kParityOfA : kParityOfB); }
  };

  template <int... J>
  [[nodiscard]] RowBlock zipped(std::integer_sequence<int, J...> /*vectors*/) const {
    return {{shuffle<Interleave<J % 2, (J + kWidth) % 2>>(vectors[J / 2],
                                                          vectors[(J + kWidth) / 2])...}};
  }

  template <int... J>
  [[nodiscard]] RowBlock unzipped(std::integer_sequence<int, J...> /*vectors*/) const {
    return {{shuffle<Alternate<2 * J / kWidth, (2 * J + 1) / kWidth>>(
        vectors[2 * J % kWidth], vectors[(2 * J + 1) % kWidth])...}};
  }

  template <bool kToPlanes, int kRoundsLeft = kRounds>
  [[nodiscard]] RowBlock transposed() const {
    constexpr auto kAll = std::make_integer_sequence<int, kWidth>{};
    if constexpr (kRoundsLeft == 0) {
      return *this;
    } else if constexpr (kToPlanes == kUnzipsToPlanes) {
      return unzipped(kAll).template transposed<kToPlanes, kRoundsLeft - 1>();
    } else {
      return zipped(kAll).template transposed<kToPlanes, kRoundsLeft - 1>();
    }
  }
};

template <class T, int kWidth, bool kToPlanes>
[[gnu::flatten]] void transpose_rows(T* rows, Plane<T> planes, std::int64_t count) {
  constexpr int kLanes = Vec<T>::kLanes;
  std::int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) {
    const auto in_rows = [&](std::int64_t j) { return rows + first * kWidth + j * kLanes; };
    const auto in_planes = [&](std::int64_t j) { return planes.data + first + j * planes.stride; };
    [&]<int... J>(std::integer_sequence<int, J...>) {
      const RowBlock<T, kWidth> block{{Vec<T>::load(kToPlanes ? in_rows(J) : in_planes(J))...}};
      const auto result = block.template transposed<kToPlanes>();
      (result.vectors[J].store(kToPlanes ? in_planes(J) : in_rows(J)), ...);
    }(std::make_integer_sequence<int, kWidth>{});
  }
  for (; first < count; ++first) {
    for (std::int64_t k = 0; k < kWidth; ++k) {
      T& in_row = rows[first * kWidth + k];
      T& in_plane = planes.data[first + k * planes.stride];
      (kToPlanes ? in_plane : in_row) = kToPlanes ? in_row : in_plane;
    }
  }
}

/// As TypedKernels::transpose.
template <class T>
[[gnu::flatten]] void transpose_matrix(const T* from, std::int64_t from_stride, T* to,
                                       std::int64_t to_stride, std::int64_t rows,
                                       std::int64_t columns) {
  constexpr int kLanes = Vec<T>::kLanes;
  for_each_vector<T>(columns, [&](std::int64_t column, int width) {
    for_each_vector<T>(rows, [&](std::int64_t row, int height) {
      const auto load = [&](std::int64_t j) {
        const T* line = from + (column + j) * from_stride + row;
        // The processor does not prefetch across so long a stride.
        __builtin_prefetch(line + 2 * from_stride * kLanes);
        return j < width ? Vec<T>::load(line, height) : Vec<T>(0);
      };
      [&]<int... J>(std::integer_sequence<int, J...>) {
        const auto block = RowBlock<T, kLanes>{{load(J)...}}.template transposed<true>();
        ((J < height ? block.vectors[J].store(to + (row + J) * to_stride + column, width) : void()),
         ...);
      }(std::make_integer_sequence<int, kLanes>{});
    });
  });
}

template <class T>
inline constexpr auto kTransposers = []<int... W>(std::integer_sequence<int, W...>) {
  return std::array{
      RowTransposer<T>{transpose_rows<T, W + 1, true>, transpose_rows<T, W + 1, false>}...};
}(std::make_integer_sequence<int, kWidestNarrowRow>{});

}  // namespace losskit::cpu::LOSSKIT_ISA
