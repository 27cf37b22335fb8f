// The arguments of the kernel that trains a study's networks: a block for each, which keeps the
// network in shared memory for all the epochs of the launch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "losskit/network.h"
#include "optim/adaptive_rate.h"
#include "select/curves.h"

namespace losskit::select::resident {

/// The threads of a block, and so the samples that it takes at once.
inline constexpr int kTileRows = 128;
/// A plane holds one number for each of them. The padding spreads planes over the memory's banks.
inline constexpr int kPlaneLength = kTileRows + 4;
/// Units are computed in fours, and a layer's are padded to a multiple of that.
inline constexpr int kQuad = 4;
inline constexpr int kMostLayers = 8;
/// The planes start with one of ones, for the biases. The features follow, and then the targets.
inline constexpr int kFeaturePlane = 1;

/// Its weights are a matrix of `width` columns. The biases are the first row, and there is a row
/// for each plane of the layer below, padding included.
struct Layer {
  int inputs;
  int outputs;
  int width;    // outputs, padded
  int weights;  // offset in a parameter vector
  int input_plane;
  int value_plane;
  int delta_plane;
};

/// One thread's part of a tile's gradient: for one input and four outputs, every `slices`th four
/// samples.
struct Product {
  int input_plane;
  int delta_plane;
  int slice;
  int sums;  // offset among the sums of all slices
};

/// Where things lie in shared memory, in bytes.
struct Arrays {
  int parameters;  // double
  int weights;     // float, as are the rest: the parameters that are being evaluated
  int gradient;    // the sums at the parameters
  int sums;        // at the weights, for each slice
  int scaling;     // the means of the features and targets, and then their inverse scales
  int planes;
  int end;
};

struct ChipLayout {
  std::array<Layer, kMostLayers> layers;
  int depth;
  int features;
  int outputs;
  int parameters;  // padding included
  int planes;
  int slices;
  int products;
  Arrays arrays;
};

/// What the networks of one entrant share.
struct Design {
  ChipLayout layout;
  const Product* products;
  const float* targets;  // [outputs][rows of the table]
  Activation activation;
  Output output;
  Output loss_takes;  // linear for a loss of the logits
  int loss;           // its place in the catalog
  int term_width;     // the outputs behind one term
  bool pooled;
  train::Schedule schedule;
};

/// A range of the batch's row numbers.
struct Part {
  std::int64_t first;
  int count;
};

struct Network {
  int design;
  Part training, validation, test;
  /// Offset of its parameters, its `scaling`, and each output's scale in the target's units.
  std::int64_t numbers;
  std::int64_t residuals;  // offset of its room for them
};

/// At some parameters.
struct Evaluation {
  double value;
  double gradient_scale;
  double squared_norm;
};

/// All of a network's descent but its parameters and their gradient.
struct DescentState {
  formula::Values values{};
  Evaluation current{};
  optim::AdaptiveRate rate{0};
  double offset = 0;
};

/// What a network keeps from one launch to the next.
struct Suspended {
  Curves curves;
  DescentState descent;
};

struct StudyLaunch {
  const float* features;  // [features][rows of the table]
  std::int64_t table_rows;
  const Design* designs;
  const Network* networks;
  const std::int32_t* rows;
  double* numbers;   // a launch leaves its parameters here
  float* gradients;  // and their gradient at the same offset here
  float* residuals;
  EpochRecord* records;  // [networks][epochs], with the loss as it is descended
  Suspended* suspended;
  Outcome* outcomes;
  bool is_first;
  std::int64_t epochs;  // at most, in this launch
};

struct StudyKernels {
  void (*train)(const StudyLaunch&, int networks, std::size_t shared_bytes);
  std::size_t (*shared_memory_limit)();
  int (*count_multiprocessors)();
};

}  // namespace losskit::select::resident
