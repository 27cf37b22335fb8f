// The further forms that a formula has by its family. Each is a formula in its own right, with the
// name and parameters of the one that it comes from.
#pragma once

#include <cstddef>
#include <type_traits>

#include "losskit/formula/formula.h"
#include "losskit/formula/math.h"
#include "losskit/formula/probability.h"
#include "losskit/formula/softmax.h"

namespace losskit::formula {

template <class Formula, Form kForm, Family kFamily>
struct FormOf {
  using Origin = Formula;
  static constexpr std::string_view name = Formula::name;
  static constexpr Form form = kForm;
  static constexpr Family family = kFamily;
  static constexpr auto parameters = Formula::parameters;
};

/// ρ of the norm n of a sample's residuals, as in Ceres. -∂/∂y = ψ(n) r/n.
template <class Formula>
struct OfNorm : FormOf<Formula, Form::norm, Family::row> {
  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row, const auto&... parameters) {
    // A power of two keeps the squares in range wherever the norm is.
    const T size = row.sum([](const T& y, const T& t, const T&) { return abs(y - t); });
    const T unit =
        where(size > 1e15, 0x1p-70, where((size < 1e-15) & (size > 0), 0x1p70, full_like(size, 1)));
    const T s = row.sum([&](const T& y, const T& t, const T&) {
      const T scaled = (y - t) * unit;
      return scaled * scaled;
    });
    const T root = sqrt(where(s == 0, 1, s));
    const ResidualTerm<T> term = Formula::evaluate(T(where(s == 0, 0, root / unit)), parameters...);
    const T length = where(s == 0, term.weight, term.influence);
    const T inverse = where(root == kInfinity, 1e-37, 1 / root);
    return RowTerm{term.value, [=](const T& y, const T& t, const T&) {
                     const T direction = within(T((y - t) * unit * inverse), 1.001);
                     const T in_input = influence_of(length, direction);
                     return Gradient<T>{in_input, -in_input};
                   }};
  }
};

/// The parts of a summed_pair, for kernels that have no need of the rows.
template <class Formula>
struct PartsOf : Formula {
  using Origin = Formula;
  static constexpr Form form = Form::parts;
  static constexpr Family family = Family::pair;
};

/// The logarithm of a probability from logits. It is never -∞, which a zero target could not mask.
template <class T>
LOSSKIT_HOST_DEVICE T finite_log(const T& logarithm) {
  return at_least(logarithm, -1e30);
}

/// A formula OfProbabilities, from the logits z of a softmax. It needs no clamp at small
/// probabilities, and so keeps its gradient there.
template <class Formula>
struct OfLogits : FormOf<Formula, Form::logits, Family::row> {
  static constexpr bool takes_logits = true;

  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row, const auto&... parameters) {
    const auto softmax = softmax_of(row);
    const auto part = [=](const T& z, const T& t) {
      const T p = softmax.probability(z);
      ProbabilityTerm<T> term =
          Formula::of_class(p, finite_log<T>(softmax.logarithm(z)), t, parameters...);
      term.in_logarithm += term.in_probability * p;
      return term;
    };
    const T total =
        row.sum([&](const T& z, const T& t, const T&) { return part(z, t).in_logarithm; });
    return RowTerm{row.sum([&](const T& z, const T& t, const T&) { return part(z, t).value; }),
                   [=](const T& z, const T& t, const T&) {
                     const ProbabilityTerm<T> term = part(z, t);
                     return Gradient<T>{softmax.pull_back(z, term.in_logarithm, total),
                                        term.in_target};
                   }};
  }
};

/// OfLogits for a one-hot target. The formula is linear in y where t is 0, so the other classes act
/// as one, and it needs only the label's probability p.
template <class Formula>
struct OfLabel : FormOf<Formula, Form::label, Family::row> {
  static constexpr bool takes_logits = true;

  template <class Row, class T = typename Row::Number>
  LOSSKIT_HOST_DEVICE static auto evaluate(const Row& row, const auto&... parameters) {
    const auto softmax = softmax_of(row);
    const T log_p = finite_log<T>(-softmax.cross_entropy(row, 1));
    const T p = exp(log_p);
    const auto label = Formula::of_class(p, log_p, T(1), parameters...);
    const auto others = Formula::of_class(T(-expm1(log_p)), T(0), T(0), parameters...);
    const T slope =
        label.in_logarithm + influence_of(T(label.in_probability - others.in_probability), p);
    return RowTerm{label.value + others.value, [=](const T& z, const T& t, const T&) {
                     return Gradient<T>{softmax.pull_back(z, slope * t, slope), t};
                   }};
  }
};

/// Its term is a hand-written derivative in a parameter. It has no gradient of its own.
template <class Formula, std::size_t kParameter>
struct DerivativeOf : FormOf<Formula, derivative_form(kParameter), Family::residual> {
  template <class T>
  LOSSKIT_HOST_DEVICE static ResidualTerm<T> evaluate(const T& r, const auto&... parameters) {
    return {Formula::derivative(Index<kParameter>{}, r, parameters...), r, r};
  }
};

template <class Formula, std::size_t kParameter = 0>
constexpr auto derivatives_of() {
  if constexpr (kParameter == Formula::parameters.size()) {
    return List<>{};
  } else if constexpr (
      requires(double x) { Formula::derivative(Index<kParameter>{}, x, x); } ||
      requires(double x) { Formula::derivative(Index<kParameter>{}, x, x, x); }) {
    return List<DerivativeOf<Formula, kParameter>>{} + derivatives_of<Formula, kParameter + 1>();
  } else {
    return derivatives_of<Formula, kParameter + 1>();
  }
}

template <class Formula>
constexpr auto forms_of() {
  if constexpr (Formula::family == Family::residual) {
    return List<Formula, OfNorm<Formula>>{} + derivatives_of<Formula>();
  } else if constexpr (std::is_base_of_v<OfProbabilities<Formula>, Formula> &&
                       !requires { Formula::is_cross_entropy; }) {
    return List<Formula, PartsOf<Formula>, OfLabel<Formula>, OfLogits<Formula>>{};
  } else if constexpr (Formula::family == Family::summed_pair) {
    return List<Formula, PartsOf<Formula>>{};
  } else {
    return List<Formula>{};
  }
}

template <class... Formulas>
constexpr auto with_forms(List<Formulas...> /*list*/) {
  return (forms_of<Formulas>() + ...);
}

/// Each formula of a List, followed by its forms.
template <class Formulas>
using WithForms = decltype(with_forms(Formulas{}));

}  // namespace losskit::formula
