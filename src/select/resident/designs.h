// What all the networks of a study share on the device: the table, and each entrant's Design.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "model/scaling.h"
#include "select/plan.h"
#include "select/resident/launch.h"

namespace losskit::select::resident {

/// Copies plain structs or numbers to the device.
at::Tensor upload(const void* data, std::size_t bytes, at::Device device);

template <class T>
at::Tensor upload(const std::vector<T>& items, at::Device device) {
  return upload(items.data(), items.size() * sizeof(T), device);
}

/// A matrix in float32, column by column. A network applies its own split's scaling as it reads.
/// `reference` only brings the numbers into a range in which float32 keeps their digits.
struct DeviceMatrix {
  Scaling reference;
  at::Tensor columns;
};

class Designs {
 public:
  /// Those of entrants that do not fit the chip are left empty.
  Designs(const Plan& plan, std::size_t most_shared_bytes);

  [[nodiscard]] const Design& operator[](std::int64_t entrant) const { return on_host_[entrant]; }
  [[nodiscard]] const Design* on_device() const {
    return static_cast<const Design*>(on_device_.const_data_ptr());
  }
  [[nodiscard]] const DeviceMatrix& features() const { return features_; }
  [[nodiscard]] const DeviceMatrix& targets(std::int64_t entrant) const {
    return targets_[entrant];
  }

 private:
  DeviceMatrix features_;
  std::vector<DeviceMatrix> targets_;
  std::vector<at::Tensor> products_;
  std::vector<Design> on_host_;
  at::Tensor on_device_;
};

}  // namespace losskit::select::resident
