#include "kernels/cuda/plan_launch.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace losskit::gpu {
namespace {

class Layout {
 public:
  /// The problem has been simplified. Without samples, its last dimension gives the columns.
  Layout(const Problem& problem, bool has_samples) : has_samples_(has_samples) {
    shape.columns = has_samples ? problem.outputs : problem.sizes.back();
    for (std::int64_t d = std::ssize(problem.sizes) - (has_samples ? 1 : 2); d >= 0; --d) {
      if (problem.sizes[d] != 1) {
        sources_.push_back(d);
        shape.sizes.at(shape.row_dims++) = problem.sizes[d];
        shape.rows *= problem.sizes[d];
      }
    }
  }

  [[nodiscard]] Array array(const Operand& operand) const {
    if (operand.data == nullptr) {
      return {};
    }
    Array array{.data = operand.data,
                .type = operand.type,
                .column_stride = has_samples_ ? operand.output_stride : operand.strides.back()};
    const std::size_t pack_bytes = kPack * c10::elementSize(operand.type);
    array.packed =
        array.column_stride == 1 && std::bit_cast<std::uintptr_t>(array.data) % pack_bytes == 0;
    for (int d = 0; d < shape.row_dims; ++d) {
      array.strides[d] = operand.strides[sources_[d]];
      array.packed = array.packed && array.strides[d] % kPack == 0;
      array.evenly_spaced =
          array.evenly_spaced &&
          (d == 0 || array.strides[d] == array.strides[d - 1] * shape.sizes[d - 1]);
    }
    return array;
  }

  Shape shape;

 private:
  bool has_samples_;
  Extents sources_;
};

/// The fewest threads whose registers hold a sample. But where samples lie closer together than
/// their outputs, as in [N, C, H, W], it is a thread for each that reads neighbouring memory.
int choose_group(const Shape& shape, const Array& input) {
  constexpr std::int64_t kRowsThatFillAGpu = 4096;
  if (input.strides[0] < input.column_stride && shape.rows >= kRowsThatFillAGpu) {
    return 1;
  }
  const std::int64_t threads = divide_up(shape.columns, std::int64_t{kPack} * kHeldPacks);
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(threads, kThreads)));
}

bool is_usual(const LossLaunch& launch) {
  const auto suits = [&](const Array& array) {
    const bool contiguous = array.column_stride == 1 || launch.shape.columns == 1;
    return array.data == nullptr ||
           (contiguous && (array.type == c10::kFloat || c10::isReducedFloatingType(array.type)));
  };
  const auto operands = {&launch.input,    &launch.target, &launch.weight,
                         &launch.upstream, &launch.values, &launch.input_gradient};
  if (!suits(launch.input) || !suits(launch.input_gradient) ||
      !(launch.from_labels || suits(launch.target)) ||
      !std::ranges::all_of(operands, &Array::evenly_spaced) ||
      launch.target_gradient.data != nullptr || launch.weight_gradient.data != nullptr) {
    return false;
  }
  if (launch.group > 0) {
    return launch.shape.columns <= std::int64_t{launch.group} * kHeldPacks * kPack;
  }
  return launch.shape.rows == 1 && launch.weight.data == nullptr &&
         launch.upstream.data == nullptr && launch.values.data == nullptr;
}

}  // namespace

LossLaunch plan_launch(Problem problem) {
  const bool has_samples = problem.labels || (problem.loss != nullptr &&
                                              formula::has_term_per_sample(problem.loss->family));
  simplify_layout(problem);
  const Layout layout(problem, has_samples);
  LossLaunch launch{.shape = layout.shape,
                    .factors = {problem.factors},
                    .wants_value = problem.wants_value,
                    .from_labels = problem.labels.has_value(),
                    .coding = problem.labels.value_or(LabelCoding{}),
                    .input = layout.array(problem.input),
                    .target = layout.array(problem.target),
                    .weight = layout.array(problem.weight),
                    .upstream = layout.array(problem.upstream),
                    .values = layout.array(problem.values),
                    .input_gradient = layout.array(problem.input_gradient),
                    .target_gradient = layout.array(problem.target_gradient),
                    .weight_gradient = layout.array(problem.weight_gradient)};
  for (std::size_t i = 0; i < launch.parameters.size(); ++i) {
    launch.parameters[i].value = problem.parameters[i];
  }
  launch.group = has_samples ? choose_group(launch.shape, launch.input) : 0;
  launch.is_usual = is_usual(launch);
  launch.blocks = count_blocks(
      launch.shape.rows * (has_samples ? launch.group : divide_up(launch.shape.columns, kPack)));
  return launch;
}

}  // namespace losskit::gpu
