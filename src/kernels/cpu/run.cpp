#include "kernels/cpu/run.h"

#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/from_labels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/stage.h"

namespace losskit::cpu {
namespace {

constexpr std::int64_t kTileElements = 2048;
constexpr std::int64_t kFewestElementsPerThread = 16384;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

Tiling plan_tiles(const Problem& p, std::int64_t terms) {
  constexpr std::int64_t kWidestPlanarRow = 1024;
  const bool planar = p.input.strides.back() == 1 && p.sizes.back() >= kRowMultiple &&
                      p.outputs <= kWidestPlanarRow;
  const bool along_outputs = p.outputs > kWidestNarrowRow && !planar;
  const std::int64_t wide_terms = p.outputs > kWidestSharedRow ? 1 : kTermsAlong;
  const std::int64_t multiple = along_outputs ? wide_terms : kTermsAcross;
  // Each operand of a half type passes through a buffer too, and all must fit the L1 cache.
  const std::int64_t elements =
      c10::isReducedFloatingType(p.input.type) ? kTileElements / 2 : kTileElements;
  const std::int64_t wanted = std::min(terms, divide_up(elements, p.outputs));
  return {p.sizes, divide_up(wanted, multiple) * multiple, along_outputs};
}

template <class T>
TileFunction<T> choose_function(Kernel kernel, const Problem& p, const Tiling& tiling) {
  const TypedKernels<T>& typed = kernels().of<T>();
  if (kernel == Kernel::sum_input) {
    return typed.sum_input;
  }
  const LossKernels<T>& loss = p.loss->kernels->of<T>();
  if (kernel == Kernel::curves) {
    return loss.curves;
  }
  return tiling.along_outputs ? loss.along_outputs : loss.across_terms;
}

/// Long chunks spread their set-up over more work, and many chunks keep more threads busy.
std::int64_t elements_per_chunk(std::int64_t elements) {
  constexpr std::int64_t kUsualChunks = 64;
  constexpr std::int64_t kMostChunks = 1024;
  return std::max(std::clamp<std::int64_t>(elements / kUsualChunks, 8192, 65536),
                  elements / kMostChunks);
}

/// The processor's own prefetching keeps up with a pass that only reads, or that fits its cache.
template <class T>
std::int64_t prefetch_distance(const Problem& p) {
  constexpr std::int64_t kUncachedBytes = 20 << 20;
  constexpr std::int64_t kBytesAhead = 4096;
  const bool in_place = p.input.type == c10::CppTypeToScalarType<T>::value;
  const bool writes = p.values.data != nullptr || p.input_gradient.data != nullptr;
  const bool large = 3 * c10::multiply_integers(p.sizes) * sizeof(T) >= kUncachedBytes;
  return in_place && writes && large ? kBytesAhead / sizeof(T) : 0;
}

/// Whether the loss can take the operands as bfloat16, where they lie.
bool is_plain_bfloat16(const Problem& p) {
  const bool has_rows = formula::has_term_per_sample(p.loss->family);
  const auto suits = [&](const Operand& x) {
    return x.data == nullptr ||
           (x.type == c10::kBFloat16 && (has_rows ? x.output_stride : x.strides.back()) == 1);
  };
  const auto absent = [](const Operand& x) { return x.data == nullptr; };
  return (!has_rows || (p.outputs > kWidestSharedRow && absent(p.values))) && suits(p.input) &&
         suits(p.target) && suits(p.values) && suits(p.input_gradient) && absent(p.weight) &&
         absent(p.upstream) && absent(p.target_gradient) && absent(p.weight_gradient) &&
         p.sizes.size() == 2 && !p.labels && (has_rows || (p.wants_value && p.factors.scale != 0));
}

/// One thread's buffers, and its walk over tiles.
template <class T>
class Worker {
 public:
  Worker(const Problem& p, const Tiling& tiling, Kernel kernel)
      : problem_(p),
        tiling_(tiling),
        function_(choose_function<T>(kernel, p, tiling)),
        of_bfloat16_(kernel == Kernel::loss && is_plain_bfloat16(p)
                         ? p.loss->kernels->of<T>().of_bfloat16
                         : nullptr),
        tile_{.outputs = p.outputs,
              .parameters = p.parameters,
              .scale = static_cast<T>(p.factors.scale),
              .offset = static_cast<T>(p.factors.offset),
              .baseline = static_cast<T>(p.factors.baseline),
              .wants_value = p.wants_value,
              .prefetch_distance = prefetch_distance<T>(p)},
        input_(p.input, tiling, p.outputs),
        target_(p.target, tiling, p.labels ? 1 : p.outputs),
        weight_(p.weight, tiling, 1),
        upstream_(p.upstream, tiling, 1),
        values_(p.values, tiling, 1),
        input_gradient_(p.input_gradient, tiling, p.outputs),
        target_gradient_(p.target_gradient, tiling, p.outputs),
        weight_gradient_(p.weight_gradient, tiling, 1) {
    if (p.labels) {
      from_labels_.emplace(*p.loss, *p.labels, tiling.along_outputs);
    }
    in_place_ = !p.labels;
    for (const Stage<T>* stage : {&input_, &target_, &weight_, &upstream_, &values_,
                                  &input_gradient_, &target_gradient_, &weight_gradient_}) {
      in_place_ = in_place_ && stage->serves_runs_in_place();
    }
  }

  Totals run(std::int64_t first, std::int64_t end) {
    const bool stop_at_run_end = tiling_.run_length() * tile_.outputs >= kLongRun &&
                                 (tiling_.along_outputs || tiling_.run_length() >= kTermsAcross);
    Totals totals;
    if (of_bfloat16_ != nullptr) {
      const std::int64_t count =
          tile_.outputs > 1 ? end - first : (end - first) / kTermsAcross * kTermsAcross;
      totals = run_in_bfloat16({first, count});
      first += count;
    }
    while (first < end) {
      // Tiles keep the buffers in the cache. With no buffer, they would only cost their set-up.
      std::int64_t count =
          std::min(end - first, in_place_ && stop_at_run_end ? end : tiling_.terms_per_tile);
      if (stop_at_run_end) {
        count = std::min(count, tiling_.left_in_run(first));
      }
      totals.add(run_tile({first, count}));
      first += count;
    }
    return totals;
  }

 private:
  [[nodiscard]] Totals run_in_bfloat16(TermRange range) const {
    const auto plane = [&](const Operand& x) -> Plane<T> {
      if (x.data == nullptr) {
        return {};
      }
      void* start = static_cast<std::uint16_t*>(x.data) + range.first * x.strides.back();
      return {static_cast<T*>(start), x.strides.back()};
    };
    Tile<T> tile = tile_;
    tile.terms = range.count;
    tile.input = plane(problem_.input);
    tile.target = plane(problem_.target);
    tile.values = plane(problem_.values).data;
    tile.input_gradient = plane(problem_.input_gradient);
    return of_bfloat16_(tile);
  }

  [[nodiscard]] bool is_only_summed() const {
    return problem_.values.data == nullptr && problem_.weight_gradient.data == nullptr;
  }

  Totals run_tile(TermRange range) {
    tile_.terms = range.count;
    tile_.input = input_.read(range);
    tile_.target = target_.read(range);
    // A weight that all the terms share is just a factor, and leaves the kernel its quickest loop.
    const T shared = is_only_summed() ? weight_.shared_number(range) : 0;
    const bool is_factor = std::isnormal(static_cast<T>(shared * problem_.factors.scale));
    tile_.scale = static_cast<T>(problem_.factors.scale * (is_factor ? shared : 1));
    tile_.weight = is_factor ? nullptr : weight_.read(range).data;
    tile_.upstream = upstream_.read(range).data;
    tile_.values = values_.locate(range).data;
    tile_.input_gradient = input_gradient_.locate(range);
    tile_.target_gradient = target_gradient_.locate(range);
    tile_.weight_gradient = weight_gradient_.locate(range).data;
    Totals totals = from_labels_ ? from_labels_->run(tile_) : function_(tile_);
    for (Stage<T>* stage : {&values_, &input_gradient_, &target_gradient_, &weight_gradient_}) {
      stage->flush(range);
    }
    if (is_factor) {
      totals.value *= shared;
      totals.mass *= shared;
    }
    return totals;
  }

  const Problem& problem_;
  const Tiling& tiling_;
  TileFunction<T> function_;
  TileFunction<T> of_bfloat16_;  // null unless it applies
  bool in_place_;
  std::optional<FromLabels<T>> from_labels_;
  Tile<T> tile_;
  Stage<T> input_, target_, weight_, upstream_;
  Stage<T> values_, input_gradient_, target_gradient_, weight_gradient_;
};

template <class T>
Totals run_chunks(Kernel kernel, const Problem& p) {
  const std::int64_t terms = c10::multiply_integers(p.sizes);
  const Tiling tiling = plan_tiles(p, terms);

  // Chunks depend on the problem alone and are added in order, so threads cannot change the sum.
  const std::int64_t chunk_elements = elements_per_chunk(terms * p.outputs);
  const std::int64_t tiles_per_chunk = divide_up(chunk_elements, tiling.terms_per_tile * p.outputs);
  const std::int64_t terms_per_chunk = tiles_per_chunk * tiling.terms_per_tile;
  const std::int64_t chunks = divide_up(terms, terms_per_chunk);

  c10::SmallVector<Totals, 8> partial(chunks);
  parallel_for(chunks, divide_up(kFewestElementsPerThread, chunk_elements),
               [&](std::int64_t begin, std::int64_t end) {
                 Worker<T> worker(p, tiling, kernel);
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

Totals run_simplified(Kernel kernel, const Problem& p) {
  return p.in_double ? run_chunks<double>(kernel, p) : run_chunks<float>(kernel, p);
}

/// Whether an operand would cross the runs (see Tiling::crosses) if they were shorter.
bool has_crossed_long_runs(const Problem& p) {
  Tiling shortened{p.sizes, 0, false};
  shortened.sizes.back() = kLongestCrossedRun;
  const auto crosses = [&](const Operand& x) { return x.data != nullptr && shortened.crosses(x); };
  return p.outputs == 1 && p.sizes.back() > kLongestCrossedRun &&
         (crosses(p.target) || crosses(p.weight) || crosses(p.upstream));
}

/// Cuts the runs into equal pieces, counted by a new first dimension, and a remainder.
Totals run_in_pieces(Kernel kernel, Problem p) {
  const std::int64_t pieces = p.sizes.back() / kLongestCrossedRun;
  Problem rest = p;
  rest.sizes.back() %= kLongestCrossedRun;
  for (Operand* operand : operands_of(rest)) {
    operand->data = static_cast<char*>(operand->data) +
                    pieces * kLongestCrossedRun * operand->strides.back() *
                        static_cast<std::int64_t>(c10::elementSize(operand->type));
  }
  p.sizes.back() = kLongestCrossedRun;
  p.sizes.insert(p.sizes.begin(), pieces);
  for (Operand* operand : operands_of(p)) {
    operand->strides.insert(operand->strides.begin(), kLongestCrossedRun * operand->strides.back());
  }
  Totals totals = run_simplified(kernel, p);
  if (rest.sizes.back() > 0) {
    totals.add(run_simplified(kernel, rest));
  }
  return totals;
}

}  // namespace

Totals run(Kernel kernel, Problem problem) {
  if (c10::multiply_integers(problem.sizes) == 0) {
    return {};
  }
  simplify_layout(problem);
  return has_crossed_long_runs(problem) ? run_in_pieces(kernel, std::move(problem))
                                        : run_simplified(kernel, problem);
}

}  // namespace losskit::cpu
