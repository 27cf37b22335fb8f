// Finds the GPU kernels at run time, so that all other code is the same with and without them.
#pragma once

#include <c10/core/Device.h>

#include <atomic>

namespace losskit::gpu {

/// While the tests set this, CPU tensors go to the kernels of their emulator.
inline std::atomic<bool> emulating = false;

/// `Kernels` is a struct of the functions that launch them.
template <class Kernels>
class Registry {
 public:
  /// Returns true, to initialise a variable with.
  static bool add(c10::DeviceType device, const Kernels& kernels) {
    (device == c10::kCUDA ? on_cuda : emulated) = &kernels;
    return true;
  }

  /// Null if none were built for the device.
  static const Kernels* find(c10::Device device) {
    if (device.is_cuda()) {
      return on_cuda;
    }
    return emulating.load(std::memory_order_relaxed) && device.is_cpu() ? emulated : nullptr;
  }

 private:
  static inline const Kernels* on_cuda = nullptr;
  static inline const Kernels* emulated = nullptr;
};

}  // namespace losskit::gpu
