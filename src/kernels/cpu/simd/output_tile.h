// The steps around a loss that is taken from logits and class labels.
#pragma once

#include <cstdint>

#include "kernels/activations.h"
#include "kernels/cpu/simd/loss_tile.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/tile.h"

namespace losskit::cpu::LOSSKIT_ISA {

/// Calls visit(row_of, second_row_of) for each group of terms. Each gives their Row over two
/// planes.
template <class T, class Visit>
void for_each_row(const OutputTile<T>& shape, Visit visit) {
  Tile<T> first_view{.terms = shape.terms, .outputs = shape.outputs};
  Tile<T> second_view = first_view;
  const auto walk = [&](std::int64_t step, auto make_row) {
    for (std::int64_t first = 0; first < shape.terms; first += step) {
      const auto row_over = [&](Tile<T>& view) {
        return [&](Plane<T> a, Plane<T> b) {
          view.input = a;
          view.target = b;
          return make_row(view, first);
        };
      };
      visit(row_over(first_view), row_over(second_view));
    }
  };
  constexpr int kLanes = Bundle<T>::kLanes;
  if (!shape.along_outputs) {
    walk(kLanes, [&](const Tile<T>& view, std::int64_t first) {
      const std::int64_t left = shape.terms - first;
      return AcrossTerms<T, false>(view, first, left < kLanes ? static_cast<int>(left) : kLanes);
    });
  } else if (shape.outputs > kWidestSharedRow) {
    walk(1, [](const Tile<T>& view, std::int64_t first) {
      return AlongOutputs<T, OneTerm<T>>(view, first);
    });
  } else {
    walk(Bundle<T>::kParts, [](const Tile<T>& view, std::int64_t first) {
      return AlongOutputs<T, TermPerPart<T>>(view, first);
    });
  }
}

template <class T>
[[gnu::flatten]] void code_labels(const OutputTile<T>& shared) {
  using Number = Bundle<T>;
  const OutputTile<T> tile = shared;
  for_each_row(tile, [&](auto row_of, auto /*second*/) {
    const auto row = row_of(tile.logits, tile.logits);
    // A single output stands for class 1.
    const Number place = row.load(tile.labels) - (tile.outputs == 1 ? 1 : 0);
    row.fill(tile.targets, [&](Number, Number, Number k) {
      return where(k == place, Number(tile.coding.on), tile.coding.off);
    });
  });
}

template <class T>
[[gnu::flatten]] void activate_logits(const OutputTile<T>& shared) {
  using Number = Bundle<T>;
  const OutputTile<T> tile = shared;
  const auto first = [](Number x, Number, Number) { return x; };
  for_each_row(tile, [&](auto row_of, auto second_row_of) {
    const auto logits = row_of(tile.logits, tile.logits);
    if (tile.coding.output == Output::softmax) {
      const Number largest = logits.max(first);
      logits.fill(tile.activations, [&](Number z, Number, Number) { return exp(z - largest); });
      const auto powers = second_row_of(tile.activations, tile.activations);
      const Number inverse = 1 / powers.sum(first);
      powers.fill(tile.activations, [&](Number x, Number, Number) { return x * inverse; });
    } else if (tile.coding.output == Output::sigmoid) {
      logits.fill(tile.activations, [](Number z, Number, Number) { return sigmoid_unit(z).value; });
    } else if (tile.coding.output == Output::tanh) {
      logits.fill(tile.activations, [](Number z, Number, Number) { return precise_tanh(z); });
    } else {
      logits.fill(tile.activations, first);
    }
  });
}

template <class T>
[[gnu::flatten]] void pull_back_to_logits(const OutputTile<T>& shared) {
  using Number = Bundle<T>;
  const OutputTile<T> tile = shared;
  for_each_row(tile, [&](auto row_of, auto /*second*/) {
    const auto row = row_of(tile.activations, tile.gradient);
    if (tile.coding.output == Output::softmax) {
      const Number mean = row.sum([](Number y, Number g, Number) { return masked_product(g, y); });
      row.fill(tile.logits_gradient,
               [&](Number y, Number g, Number) { return back_through_softmax(y, g, mean); });
    } else {
      row.fill(tile.logits_gradient, [&](Number y, Number g, Number) {
        return back_through_squashing(y, g, tile.coding.output);
      });
    }
  });
}

/// Sums an element loss over a sample. The input holds its terms, and the target their gradients.
struct Precomputed {
  static constexpr formula::Family family = formula::Family::row;
  static constexpr auto parameters = formula::kNoParameters;

  template <class Row, class T = typename Row::Number>
  static auto evaluate(const Row& row) {
    return formula::RowTerm{row.sum([](T term, T, T) { return term; }), [](T, T gradient, T) {
                              return formula::Gradient<T>{gradient, gradient};
                            }};
  }
};

template <class T>
inline constexpr OutputKernels<T> kOutputKernels{code_labels<T>, activate_logits<T>,
                                                 pull_back_to_logits<T>,
                                                 make_loss_kernels<Precomputed, T>()};

}  // namespace losskit::cpu::LOSSKIT_ISA
