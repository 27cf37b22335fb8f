// Presents every family of formulas to the drivers in one form.
//
// A Row is the outputs behind one term, for as many terms as its Number holds; for an element loss
// it has one output. It offers `sum`, `max` and `argmax` over f(y, t, k), where k counts outputs.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"

namespace losskit::formula {

inline constexpr std::size_t kMostParameters = 4;

/// A formula's parameters, in the order of its declaration.
using Values = std::array<double, kMostParameters>;

/// The parameters as `evaluate` takes them; `real(i)` gives parameter i in the number type.
template <class Formula, class MakeReal>
LOSSKIT_HOST_DEVICE auto bind_parameters(const Values& values, MakeReal real) {
  const auto bind = [&]<std::size_t I>() {
    constexpr Domain kDomain = Formula::parameters[I].domain;
    if constexpr (kDomain == Domain::flag) {
      return values[I] != 0;
    } else if constexpr (kDomain == Domain::even) {
      return static_cast<int>(values[I]);
    } else {
      return real(I);
    }
  };
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::tuple{bind.template operator()<I>()...};
  }(std::make_index_sequence<Formula::parameters.size()>{});
}

template <class Formula, class Bound, class... Inputs>
LOSSKIT_HOST_DEVICE auto evaluate_with(const Bound& parameters, const Inputs&... inputs) {
  // A GPU can call std::apply only for results that could be constants.
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return Formula::evaluate(inputs..., std::get<I>(parameters)...);
  }(std::make_index_sequence<std::tuple_size_v<Bound>>{});
}

/// ρ, ψ and ω of one residual. A sample loss is taken with a single output.
template <class Formula, class T, class Bound>
LOSSKIT_HOST_DEVICE ResidualTerm<T> evaluate_residual(const T& r, const Bound& parameters) {
  if constexpr (Formula::family == Family::residual) {
    return evaluate_with<Formula>(parameters, r);
  } else {
    const NormTerm<T> term = evaluate_with<Formula, Bound, T>(parameters, r * r);
    return {term.value, influence_of(term.weight, r), term.weight};
  }
}

template <class Row, class T = typename Row::Number>
LOSSKIT_HOST_DEVICE T squared_norm(const Row& row) {
  return row.sum([](const T& y, const T& t, const T&) { return (t - y) * (t - y); });
}

template <class T>
LOSSKIT_HOST_DEVICE auto as_row_term(const NormTerm<T>& term) {
  return RowTerm{term.value, [weight = term.weight](const T& y, const T& t, const T&) {
                   const T in_input = influence_of(weight, T(y - t));
                   return Gradient<T>{in_input, -in_input};
                 }};
}

template <class T>
LOSSKIT_HOST_DEVICE auto as_row_term(const PairTerm<T>& term) {
  return RowTerm{term.value,
                 [gradient = term.gradient](const T&, const T&, const T&) { return gradient; }};
}

/// The RowTerm of any formula but those of Family::log_mean, whose drivers choose an offset.
template <class Formula, class Row, class Bound, class T = typename Row::Number>
LOSSKIT_HOST_DEVICE auto evaluate_row(const Row& row, const Bound& parameters,
                                      bool wants_value = true) {
  if constexpr (Formula::family == Family::residual) {
    const auto term = evaluate_residual<Formula, T>(row.target() - row.input(), parameters);
    return as_row_term(PairTerm<T>{term.value, {-term.influence, term.influence}});
  } else if constexpr (Formula::family == Family::pair) {
    return as_row_term(evaluate_with<Formula>(parameters, row.input(), row.target()));
  } else if constexpr (Formula::family == Family::summed_pair) {
    const auto part = [parameters](const T& y, const T& t) {
      return evaluate_with<Formula>(parameters, y, t);
    };
    const auto value_of = [&](const T& y, const T& t, const T&) { return part(y, t).value; };
    return RowTerm{wants_value ? row.sum(value_of) : T(),
                   [part](const T& y, const T& t, const T&) { return part(y, t).gradient; }};
  } else if constexpr (Formula::family == Family::squared_norm) {
    return as_row_term(evaluate_with<Formula>(parameters, squared_norm(row)));
  } else {
    return evaluate_with<Formula>(parameters, row);
  }
}

}  // namespace losskit::formula
