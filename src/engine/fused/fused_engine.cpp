// An MLP's loss and gradient with no dispatcher call.
// Threads share large sets by chunks of tiles. The chunks depend on the sizes alone,
// and their sums are added in order, so the results are the same for any number of threads.
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "engine/engine.h"
#include "engine/fused/tile_pass.h"
#include "kernels/cpu/crew.h"
#include "kernels/cpu/flush_denormals.h"
#include "model/matrix.h"
#include "model/state.h"

namespace losskit::engine {
namespace {

class FusedEngine final : public Engine, public optim::LeastSquares {
 public:
  FusedEngine(const Architecture& architecture, const Task& bound, const TrainingLoss& trained)
      : Engine(bound, trained),
        parameters_(architecture.parameter_count()),
        floats_(parameters_.size() + cpu::kRowMultiple),
        layers_{architecture.activation},
        packed_(task.sets.size()) {
    const float* next = floats_.data();
    for (std::size_t layer = 0; layer < architecture.layers(); ++layer) {
      const std::int64_t inputs = architecture.widths[layer];
      const std::int64_t outputs = architecture.widths[layer + 1];
      layers_.add(inputs, outputs, next, next + outputs * inputs);
      next += outputs * (inputs + 1);
      sum_count_ += TilePass::count_sums(layers_.all.back());
    }
  }

  double evaluate(std::span<const double> parameters, std::span<double> gradient) override {
    load(parameters);
    return differentiate(packed(kTraining), gradient);
  }

  void curvature(std::span<const double> parameters, std::span<double> matrix) override {
    load(parameters);
    std::ranges::fill(matrix, 0.0);
    const PackedRows& rows = packed(kTraining);
    const std::int64_t size = std::ssize(parameters_);
    const cpu::FlushDenormals flush;
    TilePass pass(layers_, loss.layer.output);
    for (std::int64_t tile = 0; tile < rows.tiles(); ++tile) {
      pass.forward(rows.tile(tile), true);
      pass.add_curvature(descended(), size, matrix.data());
    }
    const double per_term = 1 / count_terms(rows);
    for (double& entry : matrix) {
      entry *= per_term;
    }
    for (const Layers::Layer& layer : layers_.all) {
      for (auto i = layer.weights - floats_.data(); i < layer.biases - floats_.data(); ++i) {
        matrix[i * (size + 1)] += weight_decay();
      }
    }
  }

  std::vector<at::Tensor> parameters() override {
    if (!as_tensor_.defined()) {
      as_tensor_ = at::from_blob(parameters_.data(), std::ssize(parameters_), at::kDouble);
      as_tensor_.mutable_grad() = at::zeros_like(as_tensor_);
    }
    return {as_tensor_};
  }

  double backward(std::span<const std::int64_t> places) override {
    batch_.pack(task.sets[kTraining].at_places(places), task.coding);
    catch_up();
    return differentiate(batch_, {as_tensor_.grad().data_ptr<double>(), parameters_.size()});
  }

  void end_step(bool moved, std::span<const double> current) override {
    if (!moved) {
      load(current);
    }
  }

  [[nodiscard]] std::vector<double> parameter_vector() const override { return parameters_; }

  void load(std::span<const double> parameters) override {
    TORCH_INTERNAL_ASSERT(parameters.size() == parameters_.size());
    vectors_.narrow(parameters.data(), floats_.data(), std::ssize(parameters));
    std::ranges::copy(parameters, parameters_.begin());
  }

  [[nodiscard]] std::int64_t first_layer_size() const override {
    return layers_.all.front().inputs * layers_.all.front().outputs;
  }

  double error(std::size_t set) override {
    catch_up();
    const auto visit = [scale = task.coding.targets.scale.data()](const TilePass& pass) {
      return Totals{.value = pass.error(scale)};
    };
    const double mean =
        sum_over_tiles(packed(set), false, visit).value / packed(set).total_weight();
    return loss.regresses() ? std::sqrt(mean / static_cast<double>(loss.layer.outputs)) : mean;
  }

  double mean_loss(std::size_t set, const formula::Spec& spec) override {
    catch_up();
    return average(packed(set), spec, false, other_offset_).value;
  }

  void predict(const data::Dataset& dataset, std::span<float> logits) override {
    catch_up();
    const Scaling& scaling = task.coding.features;
    layers_.predict(
        {view_of(dataset.features), dataset.rows.data(), scaling.mean.data(), scaling.scale.data()},
        dataset.size(), logits.data());
  }

  void remember() override { remembered_ = parameters_; }
  void recall() override { load(remembered_); }
  void publish(torch::nn::Module& module) override { unflatten(parameters_, module.parameters()); }

 private:
  const PackedRows& packed(std::size_t set) {
    if (packed_[set] == nullptr) {
      packed_[set] = &task.packed(set);
    }
    return *packed_[set];
  }

  /// torch::optim changes the parameters through the tensor, unseen.
  void catch_up() {
    if (as_tensor_.defined()) {
      vectors_.narrow(parameters_.data(), floats_.data(), std::ssize(parameters_));
    }
  }

  [[nodiscard]] std::int64_t count_chunks(const PackedRows& rows) const {
    constexpr std::int64_t kChunkWork = 1 << 18;  // rows × parameters: about 10 µs
    constexpr std::int64_t kMostChunks = 64;
    constexpr std::int64_t kMostSums = 1 << 24;
    const std::int64_t wanted = std::min(
        {rows.samples() * std::ssize(parameters_) / kChunkWork, rows.tiles(), kMostChunks});
    if (wanted < 2) {
      return 1;
    }
    // A power of two divides evenly among the usual numbers of threads.
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
        std::min(wanted, std::max<std::int64_t>(kMostSums / sum_count_, 2)))));
  }

  [[nodiscard]] double count_terms(const PackedRows& rows) const {
    // Weights have a mean of 1, so a light mini-batch rightly counts for less. log_exp needs their
    // sum.
    return (loss.is_pooled() ? rows.total_weight() : static_cast<double>(rows.samples())) *
           static_cast<double>(loss.terms_per_row());
  }

  /// With `with_gradient`, leaves the gradient's sums at the start of `sums_`.
  template <class Visit>
  Totals sum_over_tiles(const PackedRows& rows, bool with_gradient, Visit visit) {
    const std::int64_t chunks = count_chunks(rows);
    const std::int64_t stride = cpu::round_up(sum_count_, cpu::kRowMultiple);
    float* sums = with_gradient ? sums_.reserve(chunks * stride + cpu::kRowMultiple) : nullptr;
    const auto sum_chunk = [&](std::int64_t chunk, std::int64_t first, std::int64_t end) {
      const cpu::FlushDenormals flush;
      TilePass pass(layers_, loss.layer.output);
      float* end_of_sums =
          with_gradient ? std::fill_n(sums + chunk * stride, sum_count_, 0.0F) : nullptr;
      Totals totals;
      for (std::int64_t tile = first; tile < end; ++tile) {
        pass.forward(rows.tile(tile), with_gradient);
        totals.add(visit(pass));
        if (with_gradient) {
          pass.backward(end_of_sums);
        }
      }
      return totals;
    };
    if (chunks == 1) {
      return sum_chunk(0, 0, rows.tiles());
    }
    totals_.resize(chunks);
    cpu::share_out(chunks, [&](std::int64_t chunk) {
      totals_[chunk] =
          sum_chunk(chunk, chunk * rows.tiles() / chunks, (chunk + 1) * rows.tiles() / chunks);
    });
    for (std::int64_t chunk = 1; chunk < chunks; ++chunk) {
      totals_.front().add(totals_[chunk]);
      if (with_gradient) {
        std::transform(sums, sums + sum_count_, sums + chunk * stride, sums, std::plus<>());
      }
    }
    return totals_.front();
  }

  MeanLoss average(const PackedRows& rows, const formula::Spec& spec, bool with_gradient,
                   double& offset) {
    const auto run = [&](double from) {
      return sum_over_tiles(rows, with_gradient, [&](TilePass& pass) {
        return pass.loss(spec, loss.term_per_output, from);
      });
    };
    return losskit::mean_loss(run, count_terms(rows), loss.is_pooled() ? spec.values[0] : 0,
                              offset);
  }

  double differentiate(const PackedRows& rows, std::span<double> gradient) {
    const MeanLoss mean = average(rows, descended(), true, training_offset_);
    const float* sums = sums_.data();
    const double* weights = parameters_.data();
    double* slopes = gradient.data();
    double squares = 0;
    for (const Layers::Layer& layer : layers_.all) {
      const std::int64_t count = layer.outputs * layer.inputs;
      vectors_.scale_sums(sums, layer.inputs, layer.outputs, mean.gradient_scale, slopes);
      if (weight_decay() > 0) {
        vectors_.add_multiple(slopes, weight_decay(), weights, slopes, count);
        squares += vectors_.dot(weights, weights, count);
      }
      sums += TilePass::count_sums(layer);
      weights += count + layer.outputs;
      slopes += count + layer.outputs;
    }
    return mean.value + weight_decay() / 2 * squares;
  }

  const cpu::VectorKernels& vectors_ = cpu::kernels().vectors;
  std::vector<double> parameters_;
  std::vector<float> floats_;  // the same, for the kernels
  at::Tensor as_tensor_;       // a view of `parameters_`, once torch::optim has asked for it
  std::vector<double> remembered_;
  Layers layers_;
  std::int64_t sum_count_ = 0;
  std::vector<const PackedRows*> packed_;  // the task's sets, each from its first use
  PackedRows batch_;
  std::vector<Totals> totals_;      // per chunk
  cpu::AlignedBuffer<float> sums_;  // per chunk
  // log_exp's offsets, each kept from one evaluation to the next:
  double training_offset_ = 0;
  double other_offset_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_fused_engine(const Architecture& architecture, const Task& task,
                                          const TrainingLoss& loss,
                                          std::span<const double> parameters) {
  auto engine = std::make_unique<FusedEngine>(architecture, task, loss);
  engine->load(parameters);
  return engine;
}

}  // namespace losskit::engine
