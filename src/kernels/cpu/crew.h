// Parallelism on two levels, which LibTorch's parallel_for lacks: each thread takes whole jobs, and
// once none is left it helps with the parts of those that are still running.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace losskit::cpu {

/// Calls job(number, thread) for each number below `jobs`, roughly in ascending order, on `threads`
/// of LibTorch's threads. A thread that has nothing to do calls `idle`. Neither may throw.
void run_crew(std::int64_t jobs, std::int64_t threads,
              c10::function_ref<void(std::int64_t, std::int64_t)> job,
              c10::function_ref<void()> idle);

/// Calls part(number) for each number below `parts`. Within a job, the crew's idle threads help;
/// elsewhere, all of LibTorch's threads do.
void share_out(std::int64_t parts, c10::function_ref<void(std::int64_t)> part);

}  // namespace losskit::cpu
