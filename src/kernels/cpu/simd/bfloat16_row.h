// Lets an element loss read and write bfloat16 where it lies, with no buffer.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/bundle.h"
#include "kernels/cpu/simd/half.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// A whole bundle of elements, from a tile whose pointers are to bfloat16. Their order among the
/// lanes is of no matter, so one vector takes the even ones and the next the odd ones, which needs
/// no shuffle.
class BFloat16Elements {
 public:
  using Number = Bundle<float>;

  BFloat16Elements(const Tile<float>& tile, std::int64_t first) : tile_(tile), first_(first) {}

  [[nodiscard]] Number load(const float* halves) const {
    return Number::from_parts([&](int part) {
      Bits pairs;
      std::memcpy(&pairs, address(halves, part), sizeof(pairs));
      return Vec<float>::from_bits(part % 2 == 0 ? pairs << 16 : pairs & kUpperHalf);
    });
  }

  void store(float* halves, Number x) const {
    Bits even{};
    x.for_each_part([&](Vec<float> numbers, int part) {
      if (part % 2 == 0) {
        even = BFloat16::round(numbers) >> 16;
      } else {
        const Bits pairs = even | (BFloat16::round(numbers) & kUpperHalf);
        std::memcpy(address(halves, part), &pairs, sizeof(pairs));
      }
    });
  }

  [[nodiscard]] static Number once_per_term(Number x) { return x; }
  [[nodiscard]] Number input() const { return load(tile_.input.data); }
  [[nodiscard]] Number target() const { return load(tile_.target.data); }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    return function(input(), target(), 0);
  }

  template <class Function>
  void fill(Plane<float> plane, Function function) const {
    store(plane.data, sum(function));
  }

 private:
  using Bits = Vec<float>::Bits;
  static constexpr std::uint32_t kUpperHalf = 0xffff0000;

  /// Two halves take the room of a float.
  template <class Float>
  [[nodiscard]] Float* address(Float* halves, int part) const {
    return halves + first_ / 2 + part / 2 * Vec<float>::kLanes;
  }

  const Tile<float>& tile_;
  std::int64_t first_;
};

}  // namespace losskit::cpu::LOSSKIT_ISA
