// A formula with Expr as its number type, behind plain function pointers.
#pragma once

#include <array>

#include "losskit/formula/evaluate.h"
#include "ops/tensor/tensor_row.h"

namespace losskit::ops {

struct TensorParameters {
  formula::Values values;
  std::array<Expr, formula::kMostParameters> reals;
};

struct TensorTerms {
  Expr value;
  formula::Gradient<Expr> gradient;
  Expr mass{};  // Family::log_mean only
};

/// The entries that do not apply to a formula are null.
struct TensorFormula {
  TensorTerms (*terms)(const TensorRow&, const TensorParameters&, const Expr& offset);
  Expr (*rejects)(const Expr& y, const Expr& t);
  formula::ResidualTerm<Expr> (*curves)(const Expr& r, const TensorParameters&);
};

template <class Formula>
auto bind_tensors(const TensorParameters& parameters) {
  return formula::bind_parameters<Formula>(parameters.values,
                                           [&](std::size_t i) { return parameters.reals[i]; });
}

template <class Formula>
TensorTerms tensor_terms(const TensorRow& row, const TensorParameters& parameters,
                         const Expr& offset) {
  const auto bound = bind_tensors<Formula>(parameters);
  if constexpr (Formula::family == formula::Family::log_mean) {
    const auto term = formula::evaluate_with<Formula>(bound, formula::squared_norm(row) - offset);
    return {term.value, row.map(formula::as_row_term(term).gradient), 0.5 * term.weight};
  } else {
    const auto term = formula::evaluate_row<Formula>(row, bound);
    return {term.value, row.map(term.gradient)};
  }
}

template <class Formula>
constexpr TensorFormula make_tensor_formula() {
  TensorFormula result{tensor_terms<Formula>, nullptr, nullptr};
  if constexpr (formula::RejectsInputs<Formula>) {
    result.rejects = Formula::template rejects<Expr>;
  }
  if constexpr (formula::is_function_of_residual(Formula::family)) {
    result.curves = [](const Expr& r, const TensorParameters& parameters) {
      return formula::evaluate_residual<Formula>(r, bind_tensors<Formula>(parameters));
    };
  }
  return result;
}

}  // namespace losskit::ops
