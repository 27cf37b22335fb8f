// Where a test's tensors are computed.
#pragma once

#include <array>
#include <string>

#include "kernels/cuda/registry.h"
#include "ops/evaluate_op.h"
#include "support/checks.h"

namespace losskit::test {

/// `tensor_ops` is what a device without kernels gets, and `emulated` the CUDA kernels' source (see
/// emulator/). Both run on the host.
enum class Backend : std::uint8_t { cpu, tensor_ops, emulated, cuda };

inline std::string backend_name(Backend backend) {
  return std::array{"cpu", "tensor_ops", "emulated", "cuda"}[static_cast<std::size_t>(backend)];
}

/// A fixture whose tests are skipped if their backend is a GPU and there is none.
class OnBackend : public testing::Test {
 public:
  /// A copy on the backend's device, through which gradients flow. One that needs none keeps any
  /// layout and alignment.
  static Tensor place(const Tensor& x) {
    if (backend == Backend::cpu || backend == Backend::tensor_ops || !x.defined()) {
      return x;
    }
    const torch::Device device = backend == Backend::cuda ? torch::kCUDA : torch::kCPU;
    const auto copy = [&](const Tensor& from) {
      return from.to(device, from.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
    };
    if (x.requires_grad()) {
      return copy(x);
    }
    const auto stored = static_cast<std::int64_t>(x.storage().nbytes() / x.element_size());
    return copy(x.as_strided({stored}, {1}, 0))
        .as_strided(x.sizes(), x.strides(), x.storage_offset());
  }

 protected:
  static void use(Backend chosen) {
    if (chosen == Backend::cuda && !torch::cuda::is_available()) {
      GTEST_SKIP() << "no GPU";
    }
    backend = chosen;
    gpu::emulating = chosen == Backend::emulated;
    ops::without_cpu_kernels = chosen == Backend::tensor_ops;
    torch::manual_seed(0);
  }

  void TearDown() override { use(Backend::cpu); }

  static inline Backend backend = Backend::cpu;
};

/// For tests that take nothing but the backend.
class ByBackend : public OnBackend, public testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { use(GetParam()); }
};

inline std::string name_by_backend(const testing::TestParamInfo<Backend>& each) {
  return backend_name(each.param);
}

}  // namespace losskit::test
