// Activations on a tile, and the steps of the output layer.
#pragma once

#include <cstdint>

#include "kernels/activations.h"
#include "kernels/cpu/layer.h"
#include "kernels/cpu/simd/elementary.h"
#include "kernels/cpu/simd/pack.h"
#include "kernels/cpu/simd/products.h"
#include "kernels/cpu/simd/rows.h"

namespace losskit::cpu::LOSSKIT_ISA {

using formula::at_least;

template <Activated<Floats> (*kUnit)(Floats)>
[[gnu::flatten]] void activate_with(float* values, float* slopes, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += Floats::kLanes) {
    const Activated<Floats> unit = kUnit(Floats::load(values + i));
    unit.value.store(values + i);
    if (slopes != nullptr) {
      unit.slope.store(slopes + i);
    }
  }
}

inline void activate(Activation activation, float* values, float* slopes, std::int64_t count) {
  switch (activation) {
    case Activation::tanh:
      return activate_with<tanh_unit<Floats>>(values, slopes, count);
    case Activation::sigmoid:
      return activate_with<sigmoid_unit<Floats>>(values, slopes, count);
    case Activation::relu:
      return activate_with<relu_unit<Floats>>(values, slopes, count);
    case Activation::gelu:
      return activate_with<gelu_unit<Floats>>(values, slopes, count);
  }
}

/// The outputs of one vector of samples.
class HeadColumn {
 public:
  HeadColumn(const Head& head, std::int64_t row) : head_(head), row_(row) {}

  [[nodiscard]] Floats value(std::int64_t k) const { return Floats::load(head_.values + at(k)); }
  [[nodiscard]] Floats target(std::int64_t k) const { return Floats::load(head_.targets + at(k)); }
  [[nodiscard]] Floats delta(std::int64_t k) const { return Floats::load(head_.deltas + at(k)); }
  void set_value(std::int64_t k, Floats x) const { x.store(head_.values + at(k)); }
  void set_delta(std::int64_t k, Floats x) const { counted(x).store(head_.deltas + at(k)); }

  /// x times the sample's weight, which is 0 in the padding.
  [[nodiscard]] Floats counted(Floats x) const {
    if (head_.weights != nullptr) {
      x = x * Floats::load(head_.weights + row_);
    }
    return where(Floats::lane_numbers() < head_.shape.samples - row_, x, 0);
  }

  template <class Visit>
  void for_each_output(Visit visit) const {
    for (std::int64_t k = 0; k < head_.outputs; ++k) {
      visit(k);
    }
  }

  template <class Function>
  [[nodiscard]] Floats sum(Function function) const {
    Floats total = 0;
    for_each_output([&](std::int64_t k) { total = total + function(k); });
    return total;
  }

  struct Softmax {
    Floats largest_logit;
    Floats normaliser;
  };

  /// Replaces the logits by their softmax.
  [[nodiscard]] Softmax apply_softmax() const {
    Floats largest = value(0);
    for_each_output([&](std::int64_t k) { largest = at_least(largest, value(k)); });
    const Floats normaliser = sum([&](std::int64_t k) {
      const Floats unnormalised = exp(value(k) - largest);
      set_value(k, unnormalised);
      return unnormalised;
    });
    const Floats inverse = 1 / normaliser;
    for_each_output([&](std::int64_t k) { set_value(k, value(k) * inverse); });
    return {largest, normaliser};
  }

 private:
  [[nodiscard]] std::int64_t at(std::int64_t k) const { return k * head_.shape.rows + row_; }

  const Head& head_;
  std::int64_t row_;
};

template <class Visit>
void for_each_column(const Head& shared, Visit visit) {
  const Head head = shared;
  for (std::int64_t row = 0; row < head.shape.rows; row += Floats::kLanes) {
    visit(HeadColumn(head, row));
  }
}

template <class Term>
double sum_over_samples(const Head& head, Term term) {
  Sum<float> sum;
  for_each_column(head, [&](const HeadColumn& c) { sum.add(c.counted(term(c))); });
  return sum.total();
}

[[gnu::flatten]] inline void activate_output(const Head& head) {
  if (head.output == Output::softmax) {
    for_each_column(head, [](const HeadColumn& c) { (void)c.apply_softmax(); });
  } else if (head.output != Output::linear) {
    activate(head.output == Output::tanh ? Activation::tanh : Activation::sigmoid, head.values,
             nullptr, head.outputs * head.shape.rows);
  }
}

[[gnu::flatten]] inline void pull_back(const Head& weighted) {
  Head head = weighted;
  head.weights = nullptr;  // the deltas have them already
  const auto with_slope = [&](auto slope) {
    for_each_column(head, [&](const HeadColumn& c) {
      c.for_each_output([&](std::int64_t k) { c.set_delta(k, c.delta(k) * slope(c.value(k))); });
    });
  };
  switch (head.output) {
    case Output::linear:
      return with_slope([](Floats) { return Floats(1); });
    case Output::sigmoid:
      return with_slope([](Floats y) { return y * (1 - y); });
    case Output::tanh:
      return with_slope([](Floats y) { return 1 - y * y; });
    case Output::softmax:
      return for_each_column(head, [](const HeadColumn& c) {
        const Floats mean = c.sum([&](std::int64_t k) { return c.delta(k) * c.value(k); });
        c.for_each_output(
            [&](std::int64_t k) { c.set_delta(k, c.value(k) * (c.delta(k) - mean)); });
      });
  }
}

[[gnu::flatten]] inline double cross_entropy(const Head& head) {
  if (head.output == Output::softmax) {
    return sum_over_samples(head, [](const HeadColumn& c) {
      const Floats of_label = c.sum([&](std::int64_t k) { return c.target(k) * c.value(k); });
      const auto softmax = c.apply_softmax();
      c.for_each_output([&](std::int64_t k) { c.set_delta(k, c.value(k) - c.target(k)); });
      return (softmax.largest_logit - of_label) + log(softmax.normaliser);
    });
  }
  // The logistic loss of the logit, doubled for tanh, with the sign of the target.
  const float shift = head.output == Output::tanh ? 0 : 1;
  return sum_over_samples(head, [&](const HeadColumn& c) {
    return c.sum([&](std::int64_t k) {
      const Floats sign = 2 * c.target(k) - shift;
      const Floats margin = sign * c.value(k);
      const Floats small = exp(-abs(margin));
      c.set_delta(k, -sign * where(margin > 0, small, 1) / (1 + small));
      return at_least(-margin, 0) + log1p(small);
    });
  });
}

[[gnu::flatten]] inline double error(const Head& head, const double* scale) {
  if (head.output == Output::linear) {
    double total = 0;
    for (std::int64_t k = 0; k < head.outputs; ++k) {
      total += scale[k] * scale[k] * sum_over_samples(head, [&](const HeadColumn& c) {
                 return (c.target(k) - c.value(k)) * (c.target(k) - c.value(k));
               });
    }
    return total;
  }
  if (head.outputs == 1) {
    return sum_over_samples(head, [](const HeadColumn& c) {
      const Floats if_negative = where(c.target(0) > 0, Floats(1), 0);
      return where(c.value(0) > 0, 1 - if_negative, if_negative);
    });
  }
  return sum_over_samples(head, [](const HeadColumn& c) {
    Leader<Floats> leader;  // carries the winner's target
    c.for_each_output([&](std::int64_t k) { leader.challenge(c.value(k), c.target(k)); });
    return where(leader.output > 0, Floats(0), 1);
  });
}

inline constexpr LayerKernels kLayerKernels{
    pack, multiply, accumulate, activate, activate_output, pull_back, cross_entropy, error};

}  // namespace losskit::cpu::LOSSKIT_ISA
