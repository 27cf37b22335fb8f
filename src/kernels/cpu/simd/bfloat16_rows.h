// Lets a loss read and write bfloat16 where it lies, with no buffer. The tile's pointers are then
// to bfloat16, whatever their type says.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/bundle.h"
#include "kernels/cpu/simd/half.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// A bundle's worth of bfloat16. One vector takes the even elements and the next the odd ones,
/// which needs no shuffle.
class Interleaved {
 public:
  using Number = Bundle<float>;

  /// `first` counts elements.
  Interleaved(float* array, std::int64_t first)
      : start_(reinterpret_cast<char*>(array) + first * kBytes) {}

  static Number lane_numbers() {
    return Number::from_parts([](int part) {
      return 2 * Part::lane_numbers() + ((part - part % 2) * Part::kLanes + part % 2);
    });
  }

  [[nodiscard]] Number load(int count = Number::kLanes) const {
    if (count == Number::kLanes) {
      return widen(start_);
    }
    std::array<char, Number::kLanes * kBytes> padded{};
    std::memcpy(padded.data(), start_, count * kBytes);
    return widen(padded.data());
  }

  void store(Number x, int count = Number::kLanes) const {
    if (count == Number::kLanes) {
      narrow(x, start_);
    } else {
      std::array<char, Number::kLanes * kBytes> padded;
      narrow(x, padded.data());
      std::memcpy(start_, padded.data(), count * kBytes);
    }
  }

 private:
  using Part = Vec<float>;
  using Bits = Part::Bits;
  static constexpr std::size_t kBytes = 2;
  static constexpr std::uint32_t kUpperHalf = 0xffff0000;

  static Number widen(const char* from) {
    return Number::from_parts([&](int part) {
      Bits pairs;
      std::memcpy(&pairs, from + part / 2 * sizeof(pairs), sizeof(pairs));
      return Part::from_bits(part % 2 == 0 ? pairs << 16 : pairs & kUpperHalf);
    });
  }

  static void narrow(Number x, char* to) {
    Bits even{};
    x.for_each_part([&](Part numbers, int part) {
      if (part % 2 == 0) {
        even = BFloat16::round(numbers) >> 16;
      } else {
        const Bits pairs = even | (BFloat16::round(numbers) & kUpperHalf);
        std::memcpy(to + part / 2 * sizeof(pairs), &pairs, sizeof(pairs));
      }
    });
  }

  char* start_;
};

/// The Row of a whole bundle of an element loss.
class BFloat16Elements {
 public:
  using Number = Bundle<float>;

  BFloat16Elements(const Tile<float>& tile, std::int64_t first) : tile_(tile), first_(first) {}

  [[nodiscard]] Number input() const { return Interleaved(tile_.input.data, first_).load(); }
  [[nodiscard]] Number target() const { return Interleaved(tile_.target.data, first_).load(); }
  void store(float* per_term, Number x) const { Interleaved(per_term, first_).store(x); }

  template <class Function>
  [[nodiscard]] Number sum(Function function) const {
    return function(input(), target(), 0);
  }

  template <class Function>
  void fill(Plane<float> plane, Function function) const {
    store(plane.data, sum(function));
  }

 private:
  const Tile<float>& tile_;
  std::int64_t first_;
};

/// For AlongOutputs.
class OneBFloat16Term : public OneTerm<float> {
 public:
  using OneTerm::OneTerm;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): chosen at compile time
  static Number lane_numbers() { return Interleaved::lane_numbers(); }

  [[nodiscard]] Number load(Plane<float> plane, std::int64_t first, int count) const {
    return Interleaved(plane.data, term(0) * plane.stride + first).load(count);
  }
  void store(Plane<float> plane, std::int64_t first, int count, Number x) const {
    Interleaved(plane.data, term(0) * plane.stride + first).store(x, count);
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
};

}  // namespace losskit::cpu::LOSSKIT_ISA
