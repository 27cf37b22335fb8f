#include "train/fused/network.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "kernels/cpu/flush_denormals.h"
#include "kernels/cpu/parallel.h"
#include "train/optimizers/levenberg_marquardt.h"

namespace losskit::train {

FusedNetwork::FusedNetwork(const Architecture& architecture, const TrainingLoss& loss,
                           const PackedRows& training)
    : layout_(architecture), loss_(loss), training_(training), parameters_(layout_.parameters) {}

void FusedNetwork::check_least_squares(const Architecture& architecture, const TrainingLoss& loss) {
  TORCH_CHECK_VALUE(loss.descended.loss->family == formula::Family::residual,
                    "levenberg_marquardt needs mse or an M-estimator, but the loss is ",
                    loss.asked.loss->is_cross_entropy ? "a cross-entropy" : loss.asked.loss->name,
                    "; use lbfgs");
  TORCH_CHECK_VALUE(architecture.parameter_count() <= LevenbergMarquardt::kMostParameters,
                    "levenberg_marquardt takes at most ", LevenbergMarquardt::kMostParameters,
                    " parameters, but the network has ", architecture.parameter_count(),
                    "; use lbfgs");
}

std::int64_t FusedNetwork::count_chunks(const PackedRows& rows) const {
  constexpr std::int64_t kChunkWork = 1 << 18;  // rows × parameters: about 10 µs
  constexpr std::int64_t kMostChunks = 64;
  constexpr std::int64_t kMostSums = 1 << 24;
  const std::int64_t wanted =
      std::min({rows.samples() * layout_.parameters / kChunkWork, rows.tiles(), kMostChunks,
                std::max<std::int64_t>(kMostSums / layout_.sums, 2)});
  // A power of two divides evenly among the usual numbers of threads.
  return static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(wanted, 1)));
}

double FusedNetwork::count_terms(const PackedRows& rows) const {
  // Weights have a mean of 1, so a light mini-batch rightly counts for less. log_exp needs their
  // sum.
  const double samples =
      loss_.tau() != 0 ? rows.total_weight() : static_cast<double>(rows.samples());
  return samples * static_cast<double>(loss_.term_per_output ? layout_.layers.back().outputs : 1);
}

TilePass& FusedNetwork::pass_of(std::int64_t first_chunk) {
  std::unique_ptr<TilePass>& pass = passes_[first_chunk];
  if (!pass) {
    pass = std::make_unique<TilePass>(layout_, loss_);
  }
  return *pass;
}

TilePass& FusedNetwork::only_pass() {
  passes_.resize(std::max<std::size_t>(passes_.size(), 1));
  return pass_of(0);
}

void FusedNetwork::load(std::span<const double> parameters) {
  std::copy(parameters.begin(), parameters.end(), parameters_.begin());
}

template <class Visit>
Totals FusedNetwork::sum_over_tiles(const PackedRows& rows, bool with_gradient, Visit visit) {
  const std::int64_t chunks = count_chunks(rows);
  const std::int64_t sums_stride = cpu::round_up(layout_.sums, cpu::kRowMultiple);
  totals_.assign(chunks, {});
  passes_.resize(std::max<std::size_t>(passes_.size(), chunks));
  if (with_gradient) {
    sums_.reserve(chunks * sums_stride);
  }
  cpu::parallel_for(chunks, 1, [&](std::int64_t begin, std::int64_t end) {
    const cpu::FlushDenormals flush;
    TilePass& pass = pass_of(begin);
    for (std::int64_t chunk = begin; chunk < end; ++chunk) {
      float* sums = with_gradient ? sums_.data() + chunk * sums_stride : nullptr;
      std::fill_n(sums, with_gradient ? layout_.sums : 0, 0.0F);
      Totals totals;
      const std::int64_t last = (chunk + 1) * rows.tiles() / chunks;
      for (std::int64_t tile = chunk * rows.tiles() / chunks; tile < last; ++tile) {
        pass.forward(parameters_.data(), rows, tile, with_gradient);
        totals.add(visit(pass));
        if (with_gradient) {
          pass.backward(sums);
        }
      }
      totals_[chunk] = totals;
    }
  });
  for (std::int64_t chunk = 1; chunk < chunks; ++chunk) {
    totals_.front().add(totals_[chunk]);
    if (with_gradient) {
      const float* sums = sums_.data() + chunk * sums_stride;
      std::transform(sums, sums + layout_.sums, sums_.data(), sums_.data(), std::plus<>());
    }
  }
  return totals_.front();
}

MeanLoss FusedNetwork::mean_loss(const PackedRows& rows, bool with_gradient, double& offset) {
  const auto run = [&](double from) {
    return sum_over_tiles(rows, with_gradient, [&](TilePass& pass) { return pass.loss(from); });
  };
  return train::mean_loss(run, count_terms(rows), loss_.tau(), offset);
}

double FusedNetwork::evaluate(std::span<const double> parameters, std::span<double> gradient) {
  load(parameters);
  const MeanLoss mean = mean_loss(training_, true, training_offset_);
  for (const Layout::Layer& layer : layout_.layers) {
    double* weights = gradient.data() + layer.parameters;
    double* biases = weights + layer.outputs * layer.inputs;
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      const float* sums =
          sums_.data() + layer.sums + unit * cpu::OuterProduct::row_length(layer.inputs);
      for (std::int64_t input = 0; input < layer.inputs; ++input) {
        weights[unit * layer.inputs + input] = mean.gradient_scale * sums[input];
      }
      biases[unit] = mean.gradient_scale * sums[layer.inputs];
    }
  }
  double penalty = 0;
  for (const Layout::Layer& layer : layout_.layers) {
    const std::int64_t end =
        weight_decay_ > 0 ? layer.parameters + layer.outputs * layer.inputs : 0;
    for (std::int64_t i = layer.parameters; i < end; ++i) {
      gradient[i] += weight_decay_ * parameters[i];
      penalty += parameters[i] * parameters[i];
    }
  }
  return mean.value + weight_decay_ / 2 * penalty;
}

void FusedNetwork::curvature(std::span<const double> parameters, std::span<double> matrix) {
  load(parameters);
  std::fill(matrix.begin(), matrix.end(), 0.0);
  const cpu::FlushDenormals flush;
  TilePass& pass = only_pass();
  for (std::int64_t tile = 0; tile < training_.tiles(); ++tile) {
    pass.forward(parameters_.data(), training_, tile, true);
    pass.add_curvature(matrix.data());
  }
  const double per_term = 1 / count_terms(training_);
  for (double& entry : matrix) {
    entry *= per_term;
  }
  for (const Layout::Layer& layer : layout_.layers) {
    for (std::int64_t i = 0; i < layer.outputs * layer.inputs; ++i) {
      matrix[(layer.parameters + i) * (layout_.parameters + 1)] += weight_decay_;
    }
  }
}

void FusedNetwork::predict(const PackedRows& rows, float* logits) {
  TilePass& pass = only_pass();
  for (std::int64_t tile = 0; tile < rows.tiles(); ++tile) {
    pass.forward(parameters_.data(), rows, tile, false);
    const cpu::Head head = pass.head();
    for (std::int64_t row = 0; row < head.shape.samples; ++row) {
      for (std::int64_t output = 0; output < head.outputs; ++output) {
        *logits++ = head.values[output * head.shape.rows + row];
      }
    }
  }
}

std::vector<float> FusedNetwork::residuals(const PackedRows& rows) {
  const std::int64_t outputs = layout_.layers.back().outputs;
  std::vector<float> residuals(rows.samples() * outputs);
  predict(rows, residuals.data());
  for (std::int64_t i = 0; i < std::ssize(residuals); ++i) {
    const std::int64_t row = i / outputs;
    const PackedRows::Tile tile = rows.tile(row / PackedRows::kTileRows);
    residuals[i] =
        tile.targets[i % outputs * tile.shape.rows + row % PackedRows::kTileRows] - residuals[i];
  }
  return residuals;
}

double FusedNetwork::error(const PackedRows& rows, const Scaling& target_scaling) {
  const auto visit = [&](const TilePass& pass) {
    return Totals{.value = pass.error(target_scaling.scale.data())};
  };
  const double mean = sum_over_tiles(rows, false, visit).value / rows.total_weight();
  const auto outputs = static_cast<double>(layout_.layers.back().outputs);
  return layout_.output == Output::linear ? std::sqrt(mean / outputs) : mean;
}

double FusedNetwork::loss(const PackedRows& rows) {
  return mean_loss(rows, false, other_offset_).value;
}

}  // namespace losskit::train
