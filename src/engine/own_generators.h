#pragma once

#include <ATen/core/Generator.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace losskit::engine {

/// Seeds a module's random numbers, such as dropout's. torch's default generators belong to the
/// whole process, so seeding those would make the numbers of other threads repeat.
class OwnGenerators {
 public:
  explicit OwnGenerators(std::uint64_t seed) : seed_(seed) {}

  void reseed(std::uint64_t seed);
  /// While `action` runs, this thread's random ops that were given no generator draw from these.
  void serve(const std::function<void()>& action);

  /// The generator of a device, made at its first use.
  at::Generator of(at::Device device);

  bool have_drawn = false;

 private:
  std::uint64_t seed_;
  std::vector<at::Generator> generators_;
};

}  // namespace losskit::engine
