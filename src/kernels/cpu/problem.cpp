#include "kernels/cpu/problem.h"

#include <c10/util/accumulate.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/stage.h"

namespace losskit::cpu {
namespace {

constexpr std::int64_t kTileElements = 2048;
constexpr std::int64_t kChunkElements = 8192;
constexpr std::int64_t kMostChunks = 1024;
constexpr std::int64_t kChunksPerThread = 2;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Puts the dimensions in the input's memory order, and merges those that every operand allows.
void simplify_layout(Problem& p) {
  std::array<Operand*, 8> all{&p.input,  &p.target,         &p.weight,          &p.upstream,
                              &p.values, &p.input_gradient, &p.target_gradient, &p.weight_gradient};
  const std::span operands(
      all.begin(), std::remove_if(all.begin(), all.end(),
                                  [](const Operand* operand) { return operand->data == nullptr; }));
  const auto stride_of = [&](std::int64_t d) {
    return p.input.strides[d] != 0 || p.target.data == nullptr ? p.input.strides[d]
                                                               : p.target.strides[d];
  };
  Extents order = p.sizes;
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return stride_of(a) != stride_of(b) ? stride_of(a) > stride_of(b) : a < b;
  });

  // Two leading dimensions of size 1 give Tiling the rank that it needs.
  Extents sizes{1, 1};
  Extents sources{-1, -1};
  for (const std::int64_t d : order) {
    if (p.sizes[d] == 1) {
      continue;
    }
    const std::int64_t last = sources.back();
    if (last < 0 || std::all_of(
                        operands.begin(), operands.end(),
                        [&](const Operand* operand) {
                          return operand->strides[last] == operand->strides[d] * p.sizes[d];
                        })) {
      sizes.back() *= p.sizes[d];
      sources.back() = d;
    } else {
      sizes.push_back(p.sizes[d]);
      sources.push_back(d);
    }
  }
  for (Operand* operand : operands) {
    Extents strides;
    for (const std::int64_t d : sources) {
      strides.push_back(d < 0 ? 1 : operand->strides[d]);
    }
    operand->strides = strides;
  }
  p.sizes = sizes;
}

Tiling plan_tiles(const Problem& p, std::int64_t terms) {
  constexpr std::int64_t kWidestPlanarRow = 1024;
  const bool planar = p.input.strides.back() == 1 && p.sizes.back() >= kRowMultiple &&
                      p.outputs <= kWidestPlanarRow;
  const bool along_outputs = p.outputs > kWidestNarrowRow && !planar;
  const std::int64_t multiple = along_outputs ? 1 : kRowMultiple;
  const std::int64_t wanted = std::min(terms, divide_up(kTileElements, p.outputs));
  return {p.sizes, divide_up(wanted, multiple) * multiple, along_outputs};
}

template <class T>
TileFunction<T> choose_function(Kernel kernel, const Problem& p, const Tiling& tiling) {
  const TypedKernels<T>& typed = kernels().of<T>();
  if (kernel == Kernel::sum_input) {
    return typed.sum_input;
  }
  const LossKernels<T>& loss = typed.losses[p.loss->index()];
  if (kernel == Kernel::curves) {
    return loss.curves;
  }
  return tiling.along_outputs ? loss.along_outputs : loss.across_terms;
}

/// One thread's buffers, and its walk over tiles.
template <class T>
class Worker {
 public:
  Worker(const Problem& p, const Tiling& tiling, TileFunction<T> function)
      : tiling_(tiling),
        function_(function),
        tile_{.outputs = p.outputs,
              .parameters = p.parameters,
              .scale = static_cast<T>(p.scale),
              .offset = static_cast<T>(p.offset),
              .baseline = static_cast<T>(p.baseline)},
        input_(p.input, tiling, p.outputs),
        target_(p.target, tiling, p.outputs),
        weight_(p.weight, tiling, 1),
        upstream_(p.upstream, tiling, 1),
        values_(p.values, tiling, 1),
        input_gradient_(p.input_gradient, tiling, p.outputs),
        target_gradient_(p.target_gradient, tiling, p.outputs),
        weight_gradient_(p.weight_gradient, tiling, 1) {}

  Totals run(std::int64_t first, std::int64_t end) {
    // A tile that ends with a long run needs no copy; short runs are packed together.
    constexpr std::int64_t kLongRun = 256;
    const bool stop_at_run_end =
        tiling_.run_length() * tile_.outputs >= kLongRun &&
        (tiling_.along_outputs || tiling_.run_length() >= 4 * kRowMultiple);
    Totals totals;
    while (first < end) {
      std::int64_t count = std::min(end - first, tiling_.terms_per_tile);
      if (stop_at_run_end) {
        count = std::min(count, tiling_.left_in_run(first));
      }
      totals.add(run_tile({first, count}));
      first += count;
    }
    return totals;
  }

 private:
  Totals run_tile(TermRange range) {
    tile_.terms = range.count;
    tile_.input = input_.read(range);
    tile_.target = target_.read(range);
    tile_.weight = weight_.read(range).data;
    tile_.upstream = upstream_.read(range).data;
    tile_.values = values_.locate(range).data;
    tile_.input_gradient = input_gradient_.locate(range);
    tile_.target_gradient = target_gradient_.locate(range);
    tile_.weight_gradient = weight_gradient_.locate(range).data;
    const Totals totals = function_(tile_);
    for (Stage<T>* stage : {&values_, &input_gradient_, &target_gradient_, &weight_gradient_}) {
      stage->flush(range);
    }
    return totals;
  }

  const Tiling& tiling_;
  TileFunction<T> function_;
  Tile<T> tile_;
  Stage<T> input_, target_, weight_, upstream_;
  Stage<T> values_, input_gradient_, target_gradient_, weight_gradient_;
};

template <class T>
Totals run_chunks(Kernel kernel, const Problem& p, std::int64_t terms) {
  const Tiling tiling = plan_tiles(p, terms);
  const TileFunction<T> function = choose_function<T>(kernel, p, tiling);

  // Chunks depend on the problem alone and are added in order, so threads cannot change the sum.
  const std::int64_t tiles = divide_up(terms, tiling.terms_per_tile);
  const std::int64_t tile_elements = tiling.terms_per_tile * p.outputs;
  const std::int64_t tiles_per_chunk =
      std::max(divide_up(kChunkElements, tile_elements), divide_up(tiles, kMostChunks));
  const std::int64_t terms_per_chunk = tiles_per_chunk * tiling.terms_per_tile;
  const std::int64_t chunks = divide_up(terms, terms_per_chunk);

  c10::SmallVector<Totals, 8> partial(chunks);
  parallel_for(chunks, kChunksPerThread, [&](std::int64_t begin, std::int64_t end) {
    Worker<T> worker(p, tiling, function);
    for (std::int64_t chunk = begin; chunk < end; ++chunk) {
      const std::int64_t first = chunk * terms_per_chunk;
      partial[chunk] = worker.run(first, std::min(terms, first + terms_per_chunk));
    }
  });
  Totals totals;
  for (const Totals& each : partial) {
    totals.add(each);
  }
  return totals;
}

}  // namespace

Totals run(Kernel kernel, Problem problem) {
  const std::int64_t terms = c10::multiply_integers(problem.sizes);
  if (terms == 0) {
    return {};
  }
  simplify_layout(problem);
  return problem.in_double ? run_chunks<double>(kernel, problem, terms)
                           : run_chunks<float>(kernel, problem, terms);
}

}  // namespace losskit::cpu
