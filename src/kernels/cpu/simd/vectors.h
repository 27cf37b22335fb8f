// The arithmetic of optimisers on vectors of parameters. For small networks it takes as long as the
// layers do.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cpu/layer.h"
#include "kernels/cpu/simd/bundle.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// As many floats as a vector has doubles.
using HalfFloats = Native<float, Vec<double>::kLanes>;

[[gnu::flatten]] inline double dot(const double* a, const double* b, std::int64_t size) {
  constexpr int kLanes = Bundle<double>::kLanes;
  const Stretch<double> whole(kLanes);
  Bundle<double> sums = 0;
  std::int64_t done = 0;
  for (; done + kLanes <= size; done += kLanes) {
    sums = sums + whole.load(a + done) * whole.load(b + done);
  }
  Vec<double> sum = sum_of_parts(sums);
  for_each_vector<double>(size - done, [&](std::int64_t i, int count) {
    sum = sum + Vec<double>::load(a + done + i, count) * Vec<double>::load(b + done + i, count);
  });
  return lane_sum(sum).lanes[0];
}

[[gnu::flatten]] inline void add_multiple(const double* a, double factor, const double* b,
                                          double* to, std::int64_t size) {
  for_each_vector<double>(size, [&](std::int64_t i, int count) {
    (Vec<double>::load(a + i, count) + factor * Vec<double>::load(b + i, count))
        .store(to + i, count);
  });
}

[[gnu::flatten]] inline void narrow(const double* from, float* to, std::int64_t size) {
  for_each_vector<double>(size, [&](std::int64_t i, int count) {
    const HalfFloats x =
        __builtin_convertvector(Vec<double>::load(from + i, count).lanes, HalfFloats);
    std::memcpy(to + i, &x, sizeof(x));
  });
}

[[gnu::flatten]] inline void scale_sums(const float* sums, std::int64_t inputs,
                                        std::int64_t outputs, double scale, double* gradient) {
  double* biases = gradient + outputs * inputs;
  for (std::int64_t unit = 0; unit < outputs; ++unit) {
    for_each_vector<double>(inputs, [&](std::int64_t i, int count) {
      HalfFloats x;
      std::memcpy(&x, sums + i, sizeof(x));
      (scale * Vec<double>(__builtin_convertvector(x, Native<double>))).store(gradient + i, count);
    });
    biases[unit] = scale * sums[inputs];
    sums += OuterProduct::row_length(inputs);
    gradient += inputs;
  }
}

inline constexpr VectorKernels kVectorKernels{dot, add_multiple, narrow, scale_sums};

}  // namespace losskit::cpu::LOSSKIT_ISA
