#pragma once

#include <functional>
#include <span>

#include "study/draw.h"
#include "study/schedule.h"

namespace losskit::studies {

/// As Runner, but through autograd on the plan's device. It suits large networks.
class AutogradRunner {
 public:
  explicit AutogradRunner(const Plan& plan) : plan_(plan), split_(plan) {}

  Outcome train(NetworkId id, std::span<EpochRecord> records,
                const std::function<bool()>& keep_going);

 private:
  const Plan& plan_;
  Split split_;
  at::Tensor features_;  // on the device, from the first network on
};

}  // namespace losskit::studies
