// Converts runs of float16 and bfloat16 to and from float, rounding to nearest even.
#pragma once

#include <c10/util/Half.h>

#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/vec.h"
#include "kernels/cpu/tile.h"
#include "losskit/formula/math.h"

namespace losskit::cpu::LOSSKIT_ISA {

using Halves = Native<std::uint16_t, Vec<float>::kLanes>;

struct BFloat16 {
  using Bits = Vec<float>::Bits;

  static Vec<float> widen(Halves x) { return Vec<float>::from_bits(extend(x) << 16); }

  /// In the upper half of each lane.
  static Bits round(Vec<float> x) {
    // Rounding could carry out of a NaN's payload, so NaN is made canonical first.
    const auto bits = where(formula::is_nan(x), __builtin_nanf(""), x).bits();
    return bits + 0x7fff + ((bits >> 16) & 1);
  }

  static Halves narrow(Vec<float> x) { return truncate(round(x) >> 16); }

#if defined(__AVX512F__)
  // GCC would take each of these in two halves.
  static Bits extend(Halves x) {
    return __builtin_bit_cast(Bits,
                              _mm512_maskz_cvtepu16_epi32(0xffff, __builtin_bit_cast(__m256i, x)));
  }
  static Halves truncate(Bits x) {
    return __builtin_bit_cast(Halves,
                              _mm512_maskz_cvtepi32_epi16(0xffff, __builtin_bit_cast(__m512i, x)));
  }
#else
  static Bits extend(Halves x) { return __builtin_convertvector(x, Bits); }
  static Halves truncate(Bits x) { return __builtin_convertvector(x, Halves); }
#endif
};

struct Float16 {
#if defined(__AVX512F__)
  static Vec<float> widen(Halves x) {
    return Native<float>(_mm512_maskz_cvtph_ps(0xffff, __builtin_bit_cast(__m256i, x)));
  }
  static Halves narrow(Vec<float> x) {
    return __builtin_bit_cast(Halves, _mm512_maskz_cvtps_ph(0xffff, x.lanes, 0));
  }
#elif defined(__AVX2__)
  static Vec<float> widen(Halves x) {
    return Native<float>(_mm256_cvtph_ps(__builtin_bit_cast(__m128i, x)));
  }
  static Halves narrow(Vec<float> x) {
    return __builtin_bit_cast(Halves, _mm256_cvtps_ph(x.lanes, 0));
  }
#else
  static Vec<float> widen(Halves x) {
    Native<float> wide{};
    for (int lane = 0; lane < Vec<float>::kLanes; ++lane) {
      wide[lane] = c10::Half(x[lane], c10::Half::from_bits());
    }
    return wide;
  }
  static Halves narrow(Vec<float> x) {
    Halves halves{};
    for (int lane = 0; lane < Vec<float>::kLanes; ++lane) {
      halves[lane] = c10::Half(x.lanes[lane]).x;
    }
    return halves;
  }
#endif
};

/// A tile ahead, so that memory works while that tile's predecessor is computed.
inline constexpr std::int64_t kPrefetchDistance = 2048;

/// Calls visit(first, count) for each vector, and prefetches `halves` once per cache line.
template <class Visit>
void for_each_of_run(const std::uint16_t* halves, std::int64_t size, Visit visit) {
  constexpr int kLanes = Vec<float>::kLanes;
  constexpr int kLine = 32;
  std::int64_t first = 0;
  for (; first + kLine <= size; first += kLine) {
    __builtin_prefetch(halves + first + kPrefetchDistance, 0, 2);
#pragma GCC unroll 8
    for (int within = 0; within < kLine; within += kLanes) {
      visit(first + within, kLanes);
    }
  }
  for_each_vector<float>(size - first,
                         [&](std::int64_t rest, int count) { visit(first + rest, count); });
}

template <class Half>
[[gnu::flatten]] void widen_run(const std::uint16_t* from, float* to, std::int64_t size) {
  for_each_of_run(from, size, [&](std::int64_t first, int count) {
    Halves halves{};
    std::memcpy(&halves, from + first, count * sizeof(*from));
    Half::widen(halves).store(to + first, count);
  });
}

template <class Half>
[[gnu::flatten]] void narrow_run(const float* from, std::uint16_t* to, std::int64_t size) {
  for_each_of_run(to, size, [&](std::int64_t first, int count) {
    const Halves halves = Half::narrow(Vec<float>::load(from + first, count));
    std::memcpy(to + first, &halves, count * sizeof(*to));
  });
}

template <class Half>
inline constexpr HalfConverter kConverter{widen_run<Half>, narrow_run<Half>};

}  // namespace losskit::cpu::LOSSKIT_ISA
