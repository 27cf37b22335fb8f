#pragma once

#include <c10/util/Exception.h>
#include <torch/csrc/stable/c/shim.h>

#include <cstdint>

namespace losskit::cpu {

inline constexpr const char* kWorkerFailed =
    "losskit: a worker thread failed, probably for lack of memory";

/// Shares [0, size) among LibTorch's threads, as body(begin, end). Unlike at::parallel_for it needs
/// no -fopenmp, which could load a second OpenMP runtime.
template <class Body>
void parallel_for(std::int64_t size, std::int64_t grain, Body body) {
  if (size <= grain) {
    body(std::int64_t{0}, size);
    return;
  }
  const auto call = [](std::int64_t begin, std::int64_t end, void* context) {
    (*static_cast<Body*>(context))(begin, end);
  };
  // NOLINTNEXTLINE(readability-suspicious-call-argument)
  TORCH_CHECK(torch_parallel_for(0, size, grain, call, &body) == AOTI_TORCH_SUCCESS, kWorkerFailed);
}

}  // namespace losskit::cpu
