// The value and gradients of a tile in one pass, for any formula.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "kernels/cpu/simd/bfloat16_rows.h"
#include "kernels/cpu/simd/elementary.h"
#include "kernels/cpu/simd/norm_rows.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/simd/vec.h"
#include "kernels/cpu/tile.h"
#include "kernels/masking.h"
#include "losskit/formula/evaluate.h"
#include "losskit/formula/forms.h"

namespace losskit::cpu::LOSSKIT_ISA {

template <class Formula, class Number>
auto bind_vectors(const formula::Values& values) {
  return formula::bind_parameters<Formula>(values,
                                           [&](std::size_t i) { return Number(values[i]); });
}

/// Stands for any function of one residual, which it calls through a pointer. The norm forms of all
/// losses then share most of their kernels, which saves a quarter of the time to compile them. The
/// call is made once for a bundle of whole samples.
template <class T>
struct AnyResidual {
  using Function = formula::ResidualTerm<Bundle<T>> (*)(const Bundle<T>&, const formula::Values&);

  static constexpr std::string_view name{};
  static constexpr auto parameters = formula::kNoParameters;

  static auto evaluate(const Bundle<T>& r, const Tile<T>* tile, Function function) {
    return function(r, tile->parameters);
  }
};

template <class Formula, class T>
[[gnu::flatten]] formula::ResidualTerm<Bundle<T>> residual_term(const Bundle<T>& r,
                                                                const formula::Values& values) {
  return formula::evaluate_residual<Formula>(r, bind_vectors<Formula, Bundle<T>>(values));
}

/// `More` are arguments of the formula after its parameters.
template <class Formula, class T, class... More>
class TileEvaluator {
 public:
  using Number = Bundle<T>;

  explicit TileEvaluator(const Tile<T>& tile, More... more)
      : tile_(tile), parameters_(bind(tile, more...)) {}

  /// The usual call: no weights, and no gradient but the input's.
  [[nodiscard]] bool is_plain() const {
    return tile_.weight == nullptr && tile_.upstream == nullptr &&
           tile_.target_gradient.data == nullptr && tile_.weight_gradient == nullptr &&
           tile_.scale != 0 && tile_.wants_value;
  }

  /// kPlain promises is_plain(), and a term in every lane.
  template <bool kPlain, class Row>
  void add(const Row& row) {
    Number weight = 1;   // NOLINT(misc-const-correctness)
    Number counted = 1;  // NOLINT(misc-const-correctness)
    if constexpr (!kPlain) {
      weight = tile_.weight != nullptr ? row.load(tile_.weight) : 1;
      counted = row.once_per_term(weight);
    }
    const auto term = evaluate(row, counted);
    if constexpr (formula::RejectsInputs<Formula>) {
      // The pass that took the value has checked the inputs.
      if (kPlain || tile_.wants_value) {
        const Number rejects = row.sum(
            [](Number y, Number t, Number) { return where(Formula::rejects(y, t), Number(1), 0); });
        rejected_ = rejected_ + sum_of_parts(where(counted == 0, 0, rejects));
      }
    }
    if constexpr (kPlain) {
      value_.add(sum_of_parts(term.value));
      if (tile_.values != nullptr) {
        row.store(tile_.values, term.value);
      }
      if (tile_.input_gradient.data != nullptr) {
        row.fill(tile_.input_gradient, [&](Number y, Number t, Number k) {
          return tile_.scale * term.gradient(y, t, k).input;
        });
      }
    } else {
      write_results(row, term, weight, counted);
    }
  }

  Totals totals() {
    Totals totals{.value = value_.total()};
    if constexpr (formula::RejectsInputs<Formula>) {
      totals.rejected = lane_max(rejected_).lanes[0] > 0;
    }
    if constexpr (Formula::family == formula::Family::log_mean) {
      totals.mass = mass_.total();
      totals.smallest_norm = lane_min(smallest_norm_).lanes[0];
      totals.largest_norm = lane_max(largest_norm_).lanes[0];
    }
    return totals;
  }

 private:
  static auto bind(const Tile<T>& tile, More... more) {
    return std::tuple_cat(bind_vectors<Formula, Number>(tile.parameters), std::tuple(more...));
  }

  template <class Row>
  auto evaluate(const Row& row, Number counted) {
    if constexpr (Formula::family == formula::Family::log_mean) {
      const Number s = formula::squared_norm(row);
      const auto term = formula::evaluate_with<Formula>(parameters_, s - tile_.offset);
      mass_.add(sum_of_parts(masked_product(counted, 0.5 * term.weight)));
      // A NaN is never the smallest or the largest.
      where(counted == 0, formula::kInfinity, s).for_each_part([&](Vec<T> part, int) {
        smallest_norm_ = where(part < smallest_norm_, part, smallest_norm_);
      });
      where(counted == 0, -formula::kInfinity, s).for_each_part([&](Vec<T> part, int) {
        largest_norm_ = where(part > largest_norm_, part, largest_norm_);
      });
      return formula::as_row_term(term);
    } else {
      return formula::evaluate_row<Formula>(row, parameters_, tile_.wants_value);
    }
  }

  template <class Row, class Term>
  void write_results(const Row& row, const Term& term, Number weight, Number counted) {
    const Number upstream =
        tile_.upstream != nullptr ? tile_.scale * row.load(tile_.upstream) : tile_.scale;
    const Number factor = masked_product(weight, upstream);
    // All uses of the value lie within one branch, so that a backward pass does not compute it.
    if (tile_.wants_value) {
      value_.add(sum_of_parts(masked_product(counted, term.value)));
      if (tile_.values != nullptr) {
        row.store(tile_.values, masked_product(weight, term.value));
      }
      if (tile_.weight_gradient != nullptr) {
        row.store(tile_.weight_gradient,
                  weight_gradient<Number>(weight, upstream, term.value, tile_.baseline));
      }
    }
    if (tile_.input_gradient.data != nullptr) {
      row.fill(tile_.input_gradient, [&](Number y, Number t, Number k) {
        return masked_product(factor, term.gradient(y, t, k).input);
      });
    }
    if (tile_.target_gradient.data != nullptr) {
      row.fill(tile_.target_gradient, [&](Number y, Number t, Number k) {
        return masked_product(factor, term.gradient(y, t, k).target);
      });
    }
  }

  const Tile<T>& tile_;
  decltype(bind(tile_, More{}...)) parameters_;
  Sum<T> value_;
  Sum<T> mass_;
  Vec<T> rejected_ = 0;
  Vec<T> smallest_norm_ = formula::kInfinity;
  Vec<T> largest_norm_ = -formula::kInfinity;
};

// These work on a copy of the tile, which the compiler knows that their stores cannot change.

template <class Formula, class T, class... More>
[[gnu::flatten]] Totals evaluate_across_terms(const Tile<T>& shared_tile, More... more) {
  using Row = AcrossTerms<T, !formula::has_term_per_sample(Formula::family)>;
  constexpr int kLanes = Bundle<T>::kLanes;
  const Tile<T> tile = shared_tile;
  TileEvaluator<Formula, T, More...> evaluator(tile, more...);
  std::int64_t first = 0;
  if (evaluator.is_plain()) {
    for (; first + kLanes <= tile.terms; first += kLanes) {
      const Row row(tile, first, kLanes);
      row.prefetch_upcoming();
      evaluator.template add<true>(row);
    }
  }
  for (; first < tile.terms; first += kLanes) {
    const std::int64_t left = tile.terms - first;
    const Row row(tile, first, left < kLanes ? static_cast<int>(left) : kLanes);
    row.prefetch_upcoming();
    evaluator.template add<false>(row);
  }
  return evaluator.totals();
}

template <class Formula>
[[gnu::flatten]] Totals evaluate_bfloat16(const Tile<float>& shared_tile) {
  const Tile<float> tile = shared_tile;
  TileEvaluator<Formula, float> evaluator(tile);
  for (std::int64_t first = 0; first < tile.terms; first += Bundle<float>::kLanes) {
    evaluator.template add<true>(BFloat16Elements(tile, first));
  }
  return evaluator.totals();
}

template <class Formula, class T, class Terms, class... More>
[[gnu::flatten]] Totals evaluate_along_outputs(const Tile<T>& shared_tile, More... more) {
  const Tile<T> tile = shared_tile;
  TileEvaluator<Formula, T, More...> evaluator(tile, more...);
  for (std::int64_t term = 0; term < tile.terms; term += Terms::kTerms) {
    evaluator.template add<false>(AlongOutputs<T, Terms>(tile, term));
  }
  return evaluator.totals();
}

template <class Formula, class T>
[[gnu::flatten]] Totals evaluate_norms(const Tile<T>& shared_tile) {
  constexpr int kLanes = Bundle<T>::kLanes;
  const Tile<T> tile = shared_tile;
  TileEvaluator<Formula, T> evaluator(tile);
  for (std::int64_t first = 0; first < tile.terms; first += kLanes) {
    const std::int64_t left = tile.terms - first;
    evaluator.template add<false>(
        NormsOfRows<T>(tile, first, left < kLanes ? static_cast<int>(left) : kLanes));
  }
  return evaluator.totals();
}

template <class Formula, class T>
[[gnu::flatten]] Totals evaluate_curves(const Tile<T>& shared_tile) {
  const Tile<T> tile = shared_tile;
  const auto parameters = bind_vectors<Formula, Vec<T>>(tile.parameters);
  for_each_vector<T>(tile.terms, [&](std::int64_t first, int count) {
    const auto r = Vec<T>::load(tile.input.data + first, count);
    const auto term = formula::evaluate_residual<Formula>(r, parameters);
    if (tile.input_gradient.data != nullptr) {
      term.influence.store(tile.input_gradient.data + first, count);
    }
    if (tile.values != nullptr) {
      where(formula::is_nan(r), r, term.weight).store(tile.values + first, count);
    }
  });
  return {};
}

template <class T>
[[gnu::flatten]] Totals sum_input(const Tile<T>& tile) {
  Sum<T> sum;
  for_each_vector<T>(tile.terms, [&](std::int64_t first, int count) {
    sum.add(Vec<T>::load(tile.input.data + first, count));
  });
  return {.value = sum.total()};
}

template <class Formula, class T>
  requires(Formula::form == formula::Form::norm)
constexpr LossKernels<T> make_loss_kernels() {
  using Origin = typename Formula::Origin;
  using Shared = formula::OfNorm<AnyResidual<T>>;
  return {[](const Tile<T>& tile) {
            // Narrow rows of floats are quick enough for the call to show.
            if constexpr (std::is_same_v<T, float>) {
              return evaluate_across_terms<Formula>(tile);
            } else {
              return evaluate_across_terms<Shared>(tile, &tile, &residual_term<Origin, T>);
            }
          },
          [](const Tile<T>& tile) {
            return tile.outputs > kWidestSharedRow
                       ? evaluate_along_outputs<Shared, T, OneTerm<T>>(tile, &tile,
                                                                       &residual_term<Origin, T>)
                       : evaluate_along_outputs<Shared, T, TermPerPart<T>>(
                             tile, &tile, &residual_term<Origin, T>);
          },
          nullptr};
}

template <class Formula, class T>
constexpr LossKernels<T> make_loss_kernels() {
  constexpr bool kOfNorm = Formula::family == formula::Family::squared_norm ||
                           Formula::family == formula::Family::log_mean;
  LossKernels<T> kernels{evaluate_across_terms<Formula, T>, nullptr, nullptr};
  if constexpr (formula::has_term_per_sample(Formula::family)) {
    kernels.along_outputs = [](const Tile<T>& tile) {
      if (tile.outputs > kWidestSharedRow) {
        return evaluate_along_outputs<Formula, T, OneTerm<T>>(tile);
      }
      if constexpr (kOfNorm) {
        return evaluate_norms<Formula, T>(tile);
      } else {
        return evaluate_along_outputs<Formula, T, TermPerPart<T>>(tile);
      }
    };
  }
  // The other sample losses spend their time on the formula, not on converting.
  if constexpr (std::is_same_v<T, float> && kOfNorm) {
    kernels.of_bfloat16 = evaluate_along_outputs<Formula, T, OneBFloat16Term>;
  } else if constexpr (std::is_same_v<T, float> && !formula::has_term_per_sample(Formula::family)) {
    kernels.of_bfloat16 = evaluate_bfloat16<Formula>;
  }
  if constexpr (formula::is_function_of_residual(Formula::family)) {
    kernels.curves = evaluate_curves<Formula, T>;
  }
  return kernels;
}

template <class Formulas>
KernelTable kernel_table() {
  static constexpr auto kTable = formula::WithForms<Formulas>::map([]<class Formula>() {
    return FormulaKernels{
        {make_loss_kernels<Formula, float>(), make_loss_kernels<Formula, double>()}};
  });
  return kTable.data();
}

}  // namespace losskit::cpu::LOSSKIT_ISA
