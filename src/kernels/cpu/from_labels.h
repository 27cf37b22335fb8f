// Takes a loss from logits and class labels, one tile at a time: the activations and the coded
// targets never leave the cache.
#pragma once

#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/tile.h"
#include "kernels/problem.h"

namespace losskit::cpu {

template <class T>
class FromLabels {
 public:
  FromLabels(const formula::LossInfo& loss, LabelCoding coding, bool along_outputs)
      : loss_(loss.kernels->of<T>()),
        by_element_(!formula::has_term_per_sample(loss.family)),
        steps_(kernels().of<T>().output),
        coding_(coding),
        along_outputs_(along_outputs) {}

  /// The tile's input holds logits, and its target a label per term.
  Totals run(Tile<T> tile) {
    const std::int64_t elements = tile.terms * tile.outputs;
    const std::int64_t room = round_up(elements, 2 * kRowMultiple) + kRowMultiple;
    T* scratch = scratch_.reserve(4 * room);
    const auto plane = [&](int index) {
      return Plane<T>{scratch + index * room, along_outputs_ ? tile.outputs : tile.terms};
    };
    const OutputTile<T> layer{.terms = tile.terms,
                              .outputs = tile.outputs,
                              .along_outputs = along_outputs_,
                              .coding = coding_,
                              .labels = tile.target.data,
                              .logits = tile.input,
                              .activations = plane(0),
                              .targets = plane(1),
                              .gradient = plane(2),
                              .logits_gradient = tile.input_gradient};
    const bool with_gradient = tile.input_gradient.data != nullptr;
    const bool pulls_back = with_gradient && coding_.output != Output::linear;

    steps_.code_labels(layer);
    tile.target = layer.targets;
    // An element loss runs over all elements in one go, so even plain logits are copied for it.
    if (coding_.output != Output::linear || by_element_) {
      steps_.activate(layer);
      tile.input = {layer.activations.data, layer.activations.stride, tile.input.upcoming};
    }
    if (pulls_back) {
      tile.input_gradient = {layer.gradient.data, layer.gradient.stride,
                             tile.input_gradient.upcoming};
    }
    bool rejected = false;
    if (by_element_) {
      rejected = loss_
                     .across_terms({.terms = elements,
                                    .parameters = tile.parameters,
                                    .input = layer.activations,
                                    .target = layer.targets,
                                    .values = plane(3).data,
                                    .input_gradient = with_gradient ? layer.gradient : Plane<T>{}})
                     .rejected;
      tile.input.data = plane(3).data;
      tile.target = layer.gradient;
    }
    const LossKernels<T>& per_sample = by_element_ ? steps_.sum_outputs : loss_;
    Totals totals = (along_outputs_ ? per_sample.along_outputs : per_sample.across_terms)(tile);
    totals.rejected = totals.rejected || rejected;
    if (pulls_back) {
      steps_.pull_back(layer);
    }
    return totals;
  }

 private:
  const LossKernels<T>& loss_;
  bool by_element_;
  const OutputKernels<T>& steps_;
  LabelCoding coding_;
  bool along_outputs_;
  AlignedBuffer<T> scratch_;
};

}  // namespace losskit::cpu
