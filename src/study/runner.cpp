#include "study/runner.h"

#include "study/host_descent.h"
#include "train/fused/network.h"

namespace losskit::studies {
namespace {

struct FusedOnSplit {
  train::Objective& objective() { return network; }
  void set_loss(const formula::Spec& spec) { network.set_loss(spec); }
  double validation_error() { return network.error(validation, target_scaling); }
  double test_error() { return network.error(test, target_scaling); }
  std::vector<float> residuals(std::span<const double> parameters) {
    network.load(parameters);
    return network.residuals(training);
  }

  train::FusedNetwork network;
  const train::PackedRows& training;
  const train::PackedRows& validation;
  const train::PackedRows& test;
  const Scaling& target_scaling;
};

}  // namespace

Outcome Runner::train(NetworkId id, std::span<EpochRecord> records,
                      const std::function<bool()>& keep_going) {
  if (split_.draw(id)) {
    training_.pack(split_.table(), split_.training());
    validation_.pack(split_.table(), split_.validation());
    test_.pack(split_.table(), split_.test());
  }
  const Candidate& candidate = plan_.candidates[id.candidate];
  FusedOnSplit network{{candidate.architecture, candidate.loss, training_},
                       training_,
                       validation_,
                       test_,
                       split_.table().target_scaling};
  return HostDescent(plan_, id, network, records, keep_going).train();
}

}  // namespace losskit::studies
