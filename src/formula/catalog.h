// The list of losses at run time: look-up by name, and parameter checks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "losskit/formula/evaluate.h"
#include "losskit/formula/formula.h"

namespace at {
class Tensor;
}
namespace losskit::cpu {
struct FormulaKernels;
}
namespace losskit::ops {
struct Call;
struct TensorFormula;
}  // namespace losskit::ops

namespace losskit::formula {

inline constexpr std::string_view kOwnNamespace = "losskit";
inline constexpr std::size_t kCatalogCapacity = 1024;

struct LossInfo {
  std::string name;  // in specs; a user's loss has "namespace.name"
  Family family;
  std::span<const Parameter> parameters;  // the real ones come first
  Form form = Form::listed;
  std::string_view op_namespace{};

  // The traits, which losskit/formula/formula.h explains.
  bool compiles_well = false;
  bool is_least_squares = false;
  bool is_cross_entropy = false;
  bool takes_logits = false;
  bool weight_has_pole = false;
  std::optional<TorchLoss> torch_loss{};
  std::string_view requirement{};  // empty unless the loss rejects some inputs
  std::int64_t fewest_outputs = 1;
  std::optional<std::int64_t> most_outputs{};
  double (*log_exp_tau)(const Values&) = nullptr;
  double (*label_exponent)(const Values&) = nullptr;

  /// With ρ(r) - ρ(0) as its value, for a single residual. Null unless the loss is a function of r.
  ResidualTerm<double> (*shifted_term)(double r, Values) = nullptr;

  // What the layers to the right have made of the formula.
  const cpu::FormulaKernels* kernels = nullptr;
  const ops::TensorFormula* tensor_formula = nullptr;
  at::Tensor (*apply_function)(const ops::Call&) = nullptr;

  /// The place in the catalog, where a loss's forms follow it.
  [[nodiscard]] std::size_t index() const;
  /// The loss that this is a form of, or else itself.
  [[nodiscard]] const LossInfo& origin() const;
  /// Itself or one of its forms. Null if it has no such form.
  [[nodiscard]] const LossInfo* find(Form wanted) const;
  /// The place of the parameter whose domain is Domain::scale.
  [[nodiscard]] std::optional<std::size_t> scale_parameter() const;
  [[nodiscard]] std::string op_name() const;
};

/// Every loss and form. Entries are only ever added, and never move.
std::span<const LossInfo> catalog();

/// Adds losses, each followed by its forms, and returns their entries.
std::span<const LossInfo> add_to_catalog(std::span<const LossInfo> losses);

/// Throws c10::ValueError for an unknown name.
const LossInfo& find_loss(std::string_view name);

/// Throws c10::ValueError if the value is outside the parameter's domain.
void check_parameter(const LossInfo& loss, const Parameter& parameter, double value);

}  // namespace losskit::formula
