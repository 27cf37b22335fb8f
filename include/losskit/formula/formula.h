// What a formula header declares, and what its `evaluate` returns.
//
// A formula is a struct with a `name`, a `family`, its `parameters` and a static `evaluate`. That
// function is generic over the number type, so the same lines run on a SIMD vector, a CUDA thread
// and whole tensors. Throughout, y is the input, t the target and r = t - y.
//
// It may also declare these traits, which are all that other code knows of a particular loss:
//   compiles_well     so cheap that torch.compile gains more by fusing it than our kernel would
//   is_least_squares  its minimiser is the mean
//   is_cross_entropy  on an output layer, "ce" gives the same from the logits
//   takes_logits      the output layer's activation is part of the formula
//   weight_has_pole   ω has no limit at r = 0
//   torch_loss        the fused op of torch that gives the plain case
//   requirement       with a mask `rejects(y, t)`: why it refuses some inputs
//   fewest_outputs    with `most_outputs`: how many a sample may have
//   log_exp_tau(parameters...)     the τ at which LogExp has the same minimiser
//   label_exponent(parameters...)  a sample counts p to this power, p being its label's probability
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "losskit/api.h"

namespace losskit::formula {

enum class Family : std::uint8_t {
  residual,      // ResidualTerm evaluate(r, parameters...), one term per element
  pair,          // PairTerm evaluate(y, t, parameters...), one term per element
  summed_pair,   // as pair, but summed over a sample's outputs into one term
  squared_norm,  // NormTerm evaluate(s, parameters...), s the sum of r² over a sample's outputs
  log_mean,      // as squared_norm, but pooled into one value for the batch (see log_exp.h)
  row,           // RowTerm evaluate(row, parameters...), with all of a sample's outputs
};

constexpr bool has_term_per_sample(Family family) {
  return family != Family::residual && family != Family::pair;
}

constexpr bool is_function_of_residual(Family family) {
  return family == Family::residual || family == Family::squared_norm;
}

/// A listed loss has an op, and an unlisted one only a spec. The others are forms of the loss
/// before them in the list (see forms.h).
enum class Form : std::uint8_t {
  listed,
  unlisted,
  norm,
  parts,
  label,
  logits,
  logistic,
  first_derivative
};

constexpr Form derivative_form(std::size_t parameter) {
  return static_cast<Form>(static_cast<std::size_t>(Form::first_derivative) + parameter);
}

/// Picks a parameter in a residual formula's optional `derivative(Index<i>, r, parameters...)`.
template <std::size_t kParameter>
struct Index {};

template <class... Formulas>
struct List {
  /// An array of `make.operator()<Formula>()`, in the list's order.
  template <class Make>
  static constexpr auto map(Make make) {
    return std::array{make.template operator()<Formulas>()...};
  }

  template <class... Others>
  constexpr List<Formulas..., Others...> operator+(List<Others...> /*others*/) const {
    return {};
  }
};

/// The values that a parameter may take. A `scale` is positive and in the units of r, so that it
/// can follow the data's. `evaluate` receives an `even` parameter as an int, a `flag` as a bool,
/// and the others in the number type.
enum class Domain : std::uint8_t {
  scale,
  positive,
  non_negative,
  non_zero,
  fraction,
  any,
  even,
  flag
};

struct Parameter {
  std::string_view name;
  Domain domain;
  std::optional<double> default_value = std::nullopt;

  [[nodiscard]] constexpr bool is_real() const {
    return domain != Domain::even && domain != Domain::flag;
  }
};

inline constexpr std::array<Parameter, 0> kNoParameters{};

/// Subtracts the value at a perfect fit, so that the loss is non-negative and keeps its digits.
inline constexpr Parameter kShifted{"shifted", Domain::flag, 0};

template <class T>
struct ResidualTerm {
  T value;      // ρ(r)
  T influence;  // ψ = dρ/dr, which is minus the derivative in y
  T weight;     // ω = ψ/r
};

template <class T>
struct NormTerm {
  T value;   // ρ(s)
  T weight;  // ω = 2 dρ/ds, so that each output has ψ = ω r
};

template <class T>
struct Gradient {
  T input;
  T target;
};

template <class T>
struct PairTerm {
  T value;
  Gradient<T> gradient;
};

/// `gradient(y, t, k)` gives the Gradient at output k of the sample.
template <class T, class GradientAt>
struct RowTerm {
  T value;
  GradientAt gradient;
};

template <class T, class GradientAt>
RowTerm(T, GradientAt) -> RowTerm<T, GradientAt>;

/// The loss is `factor` times this op of torch, with the loss's parameter if it has one.
struct TorchLoss {
  enum class Op : std::uint8_t { mse, huber, binary_cross_entropy, cross_entropy };
  Op op;
  double factor = 1;
};

template <class Formula>
concept RejectsInputs = requires { Formula::requirement; };

}  // namespace losskit::formula
