// Runs one formula with at::Tensor as its number type.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/abs.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/expm1.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/log.h>
#include <ATen/ops/log1p.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/where.h>

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "losskit/formula/evaluate.h"

namespace losskit::ops {

/// A formula's Row for all terms at once. Per-term results keep the axis of the outputs, at size 1.
class TensorRow {
 public:
  using Number = at::Tensor;

  /// `dim` is -1 for an element loss.
  TensorRow(at::Tensor input, at::Tensor target, std::int64_t dim)
      : input_(std::move(input)), target_(std::move(target)), dim_(dim) {
    if (dim >= 0) {
      c10::SymDimVector shape(input_.dim(), 1);
      shape[dim] = input_.sym_size(dim);
      output_numbers_ = at::arange(shape[dim], input_.options()).view_symint(shape);
    }
  }

  [[nodiscard]] const at::Tensor& input() const { return input_; }
  [[nodiscard]] const at::Tensor& target() const { return target_; }

  template <class Function>
  [[nodiscard]] auto map(const Function& function) const {
    return function(input_, target_, output_numbers_);
  }

  template <class Function>
  [[nodiscard]] at::Tensor sum(Function function) const {
    return dim_ < 0 ? map(function) : map(function).sum(dim_, /*keepdim=*/true);
  }

  /// It has no gradient: formulas use it only to keep numbers in range.
  template <class Function>
  [[nodiscard]] at::Tensor max(Function function) const {
    return map(function).detach().amax(dim_, /*keepdim=*/true);
  }

  template <class Function>
  [[nodiscard]] at::Tensor argmax(Function function) const {
    return map(function).argmax(dim_, /*keepdim=*/true).to(input_.scalar_type());
  }

 private:
  at::Tensor input_;
  at::Tensor target_;
  at::Tensor output_numbers_;
  std::int64_t dim_;
};

struct TensorParameters {
  formula::Values values;
  std::vector<at::Tensor> reals;  // 0-d, in the type that is computed in
};

struct TensorTerms {
  at::Tensor value;
  std::function<formula::Gradient<at::Tensor>()> gradient;
  at::Tensor mass{};  // Family::log_mean only
};

/// The entries that do not apply to a formula are null.
struct TensorFormula {
  TensorTerms (*terms)(const TensorRow&, const TensorParameters&, const at::Tensor& offset);
  at::Tensor (*rejects)(const at::Tensor& y, const at::Tensor& t);
  formula::ResidualTerm<at::Tensor> (*curves)(const at::Tensor& r, const TensorParameters&);
};

template <class Formula>
auto bind_tensors(const TensorParameters& parameters) {
  return formula::bind_parameters<Formula>(parameters.values,
                                           [&](std::size_t i) { return parameters.reals[i]; });
}

template <class Formula>
TensorTerms tensor_terms(const TensorRow& row, const TensorParameters& parameters,
                         const at::Tensor& offset) {
  const auto bound = bind_tensors<Formula>(parameters);
  const auto erase_type = [&](const auto& term) {
    return TensorTerms{term.value, [row, gradient = term.gradient] { return row.map(gradient); }};
  };
  if constexpr (Formula::family == formula::Family::log_mean) {
    const auto term = formula::evaluate_with<Formula>(bound, formula::squared_norm(row) - offset);
    TensorTerms terms = erase_type(formula::as_row_term(term));
    terms.mass = 0.5 * term.weight;
    return terms;
  } else {
    return erase_type(formula::evaluate_row<Formula>(row, bound));
  }
}

template <class Formula>
constexpr TensorFormula make_tensor_formula() {
  TensorFormula result{tensor_terms<Formula>, nullptr, nullptr};
  if constexpr (formula::RejectsInputs<Formula>) {
    result.rejects = Formula::template rejects<at::Tensor>;
  }
  if constexpr (formula::is_function_of_residual(Formula::family)) {
    result.curves = [](const at::Tensor& r, const TensorParameters& parameters) {
      return formula::evaluate_residual<Formula>(r, bind_tensors<Formula>(parameters));
    };
  }
  return result;
}

}  // namespace losskit::ops
