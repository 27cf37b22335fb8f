// Standardises rows of a matrix and turns them into the planes of a tile.
#pragma once

#include <cstdint>
#include <utility>

#include "kernels/cpu/layer.h"
#include "kernels/cpu/simd/transpose.h"
#include "kernels/cpu/simd/vec.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// A vector's worth of adjacent columns. The arithmetic is in float64, so that a column such as a
/// timestamp keeps its digits.
class ColumnScaling {
 public:
  static constexpr int kLanes = Vec<float>::kLanes;

  ColumnScaling(const ScaledRows& source, std::int64_t column, int width)
      : width_(width), mean_(load(source.mean + column)), inverse_(load(source.scale + column)) {
    for (Doubles* half : {&inverse_.low, &inverse_.high}) {
      *half = where(*half == 0, 0, 1 / *half);
    }
  }

  template <class T>
  [[nodiscard]] Vec<float> apply(const T* from) const {
    const Halves x = load(from);
    const auto scaled = [](Doubles value, Doubles mean, Doubles inverse) {
      return __builtin_convertvector(((value - mean) * inverse).lanes, Native<float, kHalf>);
    };
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return Native<float>(__builtin_shufflevector(
          scaled(x.low, mean_.low, inverse_.low), scaled(x.high, mean_.high, inverse_.high), I...));
    }(std::make_integer_sequence<int, kLanes>{});
  }

 private:
  using Doubles = Vec<double>;
  static constexpr int kHalf = Doubles::kLanes;

  struct Halves {
    Doubles low, high;
  };

  [[nodiscard]] Halves load(const double* from) const {
    if (width_ <= kHalf) {
      return {Doubles::load(from, width_), 0};
    }
    return {Doubles::load(from), Doubles::load(from + kHalf, width_ - kHalf)};
  }

  [[nodiscard]] Halves load(const float* from) const {
    const Native<float> x = Vec<float>::load(from, width_).lanes;
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      const Native<float, kHalf> low = __builtin_shufflevector(x, x, I...);
      const Native<float, kHalf> high = __builtin_shufflevector(x, x, (I + kHalf)...);
      return Halves{__builtin_convertvector(low, Native<double>),
                    __builtin_convertvector(high, Native<double>)};
    }(std::make_integer_sequence<int, kHalf>{});
  }

  int width_;
  Halves mean_;
  Halves inverse_;
};

template <class T>
[[gnu::flatten]] NonFinite pack_from(const ScaledRows& source, std::int64_t first, TileShape shape,
                                     float* planes) {
  constexpr int kLanes = ColumnScaling::kLanes;
  const T* data = static_cast<const T*>(source.matrix.data);
  const std::int64_t columns = source.matrix.columns;
  Vec<float> has_nan = 0;
  Vec<float> largest = 0;
  for (std::int64_t row = 0; row < shape.rows; row += kLanes) {
    for_each_vector<float>(columns, [&](std::int64_t column, int width) {
      const ColumnScaling scaling(source, column, width);
      RowBlock<float, kLanes> block;
      for (int i = 0; i < kLanes; ++i) {
        Vec<float> z = 0;
        if (row + i < shape.samples) {
          const std::int64_t place = first + row + i;
          z = scaling.apply(data + (source.rows != nullptr ? source.rows[place] : place) * columns +
                            column);
        }
        has_nan = where(formula::is_nan(z), 1, has_nan);
        block.vectors[i] = where(formula::is_nan(z), 0, z);
        largest = formula::at_least(abs(block.vectors[i]), largest);
      }
      block = block.template transposed<true>();
      for (int i = 0; i < width; ++i) {
        block.vectors[i].store(planes + (column + i) * shape.rows + row);
      }
    });
  }
  return {lane_max(has_nan).lanes[0] > 0, lane_max(largest).lanes[0] == formula::kInfinity};
}

inline NonFinite pack(const ScaledRows& source, std::int64_t first, TileShape shape,
                      float* planes) {
  return source.matrix.is_double ? pack_from<double>(source, first, shape, planes)
                                 : pack_from<float>(source, first, shape, planes);
}

}  // namespace losskit::cpu::LOSSKIT_ISA
