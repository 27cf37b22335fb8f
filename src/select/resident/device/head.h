// The last layer of a resident network, for this thread's sample: its loss, or its error.
#pragma once

#include <cmath>

#include "kernels/cuda/device/terms.h"
#include "losskit/formula/forms.h"
#include "losskit/formula/list.h"
#include "select/resident/device/layers.h"

namespace losskit::gpu::LOSSKIT_PLATFORM {

using select::resident::Design;

/// The Row of some outputs, which one thread goes through.
struct PlaneRow {
  using Number = Float;

  [[nodiscard]] LOSSKIT_DEVICE Float input(int k = 0) const { return planes[value_plane + k]; }
  [[nodiscard]] LOSSKIT_DEVICE Float target(int k = 0) const { return planes[target_plane + k]; }
  [[nodiscard]] LOSSKIT_DEVICE float& delta(int k) const { return planes[delta_plane + k]; }

  [[nodiscard]] LOSSKIT_DEVICE PlaneRow slice(int first, int count) const {
    return {planes, value_plane + first, target_plane + first, delta_plane + first, count};
  }

  /// Calls function(y, t, k) with k as an int.
  template <class Function>
  LOSSKIT_DEVICE void visit(Function function) const {
    LOSSKIT_KEEP_LOOP
    for (int k = 0; k < outputs; ++k) {
      function(input(k), target(k), k);
    }
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Float sum(Function function) const {
    Float total = 0;
    visit([&](Float y, Float t, int k) { total = total + function(y, t, k); });
    return total;
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Leader<float> lead(Function function) const {
    Leader<float> leader;
    visit([&](Float y, Float t, int k) {
      leader.challenge({function(y, t, k).value, static_cast<float>(k)});
    });
    return leader;
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Float max(Function function) const {
    return lead(function).score;
  }

  template <class Function>
  [[nodiscard]] LOSSKIT_DEVICE Float argmax(Function function) const {
    return lead(function).output;
  }

  Planes planes;
  int value_plane;
  int target_plane;
  int delta_plane;
  int outputs;
};

struct LossSettings {
  int loss;
  int term_width;
  formula::Values values;
  float offset;
};

template <class Formula>
LOSSKIT_DEVICE void take_terms(const PlaneRow& sample, const LossSettings& settings,
                               Totals& totals) {
  const auto parameters = bind_lanes<Formula, float>(settings.values);
  Float value = 0;
  LOSSKIT_KEEP_LOOP
  for (int first = 0; first < sample.outputs; first += settings.term_width) {
    const PlaneRow row = sample.slice(first, settings.term_width);
    const auto term =
        evaluate_term<Formula>(row, parameters, Float(settings.offset), Float(1), true, totals);
    value = value + term.value;
    row.visit([&](Float y, Float t, int k) { row.delta(k) = term.gradient(y, t, k).input.value; });
  }
  totals.value += value.value;
}

/// The forms that training descends.
template <class Formula>
concept Trainable = !requires { typename Formula::Origin; } ||
                    Formula::form == formula::Form::norm || Formula::form == formula::Form::label;

template <class... Formulas>
LOSSKIT_DEVICE void take_terms_of_any(formula::List<Formulas...> /*list*/, const PlaneRow& sample,
                                      const LossSettings& settings, Totals& totals) {
  int place = 0;
  const auto take_if_chosen = [&]<class Formula>() {
    if constexpr (Trainable<Formula>) {
      if (place == settings.loss) {
        take_terms<Formula>(sample, settings, totals);
        return true;
      }
    }
    ++place;
    return false;
  };
  (take_if_chosen.template operator()<Formulas>() || ...);
}

/// From the logits: adds the sample's terms to `totals`, and leaves their gradient as the deltas.
LOSSKIT_DEVICE void take_loss(const PlaneRow& sample, Output output, const LossSettings& settings,
                              Totals& totals) {
  const auto replace_values = [&](auto function) {
    sample.visit(
        [&](Float z, Float, int k) { sample.planes[sample.value_plane + k] = function(z).value; });
  };
  if (output == Output::softmax) {
    const formula::Softmax<Float> softmax(sample);
    replace_values([&](Float z) { return softmax.probability(z); });
  } else if (output != Output::linear) {
    replace_values([&](Float z) {
      return output == Output::tanh ? tanh_unit(z).value : sigmoid_unit(z).value;
    });
  }

  take_terms_of_any(formula::WithForms<formula::AllLosses>{}, sample, settings, totals);

  if (output == Output::softmax) {
    const Float mean = sample.sum([&](Float y, Float, int k) { return y * sample.delta(k); });
    sample.visit([&](Float y, Float, int k) {
      sample.delta(k) = back_through_softmax<Float>(y, sample.delta(k), mean).value;
    });
  } else if (output != Output::linear) {
    sample.visit([&](Float y, Float, int k) {
      sample.delta(k) = back_through_squashing<Float>(y, sample.delta(k), output).value;
    });
  }
}

/// From the logits: 1 if the sample is misclassified or, for a linear output, its squared error
/// with each output's multiplied by its `scale`.
LOSSKIT_DEVICE double take_error(const PlaneRow& sample, Output output, const double* scale) {
  if (output == Output::linear) {
    double total = 0;
    sample.visit(
        [&](Float y, Float t, int k) { total += scale[k] * scale[k] * ((t - y) * (t - y)).value; });
    return total;
  }
  if (sample.outputs == 1) {
    return (sample.input().value > 0) != (sample.target().value > 0) ? 1 : 0;
  }
  const Float winner = sample.argmax([](Float z, Float, int) { return z; });
  return sample.target(static_cast<int>(winner.value)).value > 0 ? 0 : 1;
}

}  // namespace losskit::gpu::LOSSKIT_PLATFORM
