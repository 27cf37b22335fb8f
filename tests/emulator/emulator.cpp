// Runs a block's threads as fibers. Each warp runs as far ahead of the others as its barriers let
// it, and the order changes from launch to launch, so that a missing barrier gives wrong results.
#include <c10/util/Exception.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "emulator/platform.h"

namespace losskit::gpu::emulated {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 256;
constexpr std::size_t kStackBytes = std::size_t{256} << 10;

enum class State : std::uint8_t { at_exchange, at_barrier, done };

using Context = std::array<void*, 5>;

struct Fiber {
  Context context{};
  State state = State::done;
  std::vector<char> stack;
  // Two mailboxes take turns, so that a thread may post again before its partner has read.
  std::array<std::array<char, 64>, 2> mail{};
  int exchanges = 0;
};

std::array<Fiber, kMostThreads> fibers;
Context scheduler;
const std::function<void()>* kernel = nullptr;
const char* failure = nullptr;

[[gnu::noinline, gnu::no_sanitize_address]] void jump(Context& to) {
  __builtin_longjmp(to.data(), 1);
}

/// Many times quicker than swapcontext, which makes a system call.
[[gnu::noinline, gnu::no_sanitize_address]] void switch_context(Context& from, Context& to) {
  if (__builtin_setjmp(from.data()) == 0) {
    jump(to);
  }
}

void wait_in(State state) {
  Fiber& fiber = fibers[running.index];
  fiber.state = state;
  switch_context(fiber.context, scheduler);
}

[[noreturn]] void fiber_main() {
  for (;;) {
    wait_in(State::done);
    (*kernel)();
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] void start_fiber(int index) {
  Fiber& fiber = fibers[index];
  fiber.stack.resize(kStackBytes);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = fiber.stack.size()};
  start.uc_link = nullptr;
  makecontext(&start, fiber_main, 0);
  running.index = index;
  if (__builtin_setjmp(scheduler.data()) == 0) {
    setcontext(&start);
  }
}

/// The state that all of these fibers are in.
State common_state(int first, int count) {
  const State state = fibers[first].state;
  for (int index = first; index < first + count; ++index) {
    if (fibers[index].state != state) {
      fibers[0].stack.clear();  // all start afresh next time
      TORCH_CHECK(false, "threads ", first, " and ", index, " wait for different things");
    }
  }
  return state;
}

void run_block(int threads, bool backwards) {
  do {
    for (int turn = 0; turn < threads; turn += kWarp) {
      const int first = backwards ? threads - kWarp - turn : turn;
      do {
        for (int lane = 0; lane < kWarp; ++lane) {
          running.index = first + (backwards ? kWarp - 1 - lane : lane);
          switch_context(scheduler, fibers[running.index].context);
        }
      } while (common_state(first, kWarp) == State::at_exchange);
    }
  } while (common_state(0, threads) == State::at_barrier);
}

}  // namespace

void block_barrier() { wait_in(State::at_barrier); }

void exchange_bytes(void* x, std::size_t size, int mask) {
  Fiber& own = fibers[running.index];
  const int box = own.exchanges++ % 2;
  std::memcpy(own.mail[box].data(), x, size);
  wait_in(State::at_exchange);
  std::memcpy(x, fibers[running.index ^ mask].mail[box].data(), size);
}

void record_failure(const char* message) { failure = message; }

void run_grid(int blocks, int threads, std::size_t shared_bytes,
              const std::function<void()>& body) {
  static std::mutex one_at_a_time;
  static bool backwards = false;
  const std::scoped_lock lock(one_at_a_time);
  TORCH_CHECK(blocks >= 1 && threads % kWarp == 0 && threads <= kMostThreads &&
                  shared_bytes <= shared_memory_limit(),
              "invalid launch");
  if (fibers[0].stack.empty()) {
    for (int index = 0; index < kMostThreads; ++index) {
      start_fiber(index);
      fibers[index].exchanges = 0;
    }
  }
  kernel = &body;
  failure = nullptr;
  backwards = !backwards;
  std::vector<char> shared(shared_bytes);
  for (int block = 0; block < blocks; ++block) {
    std::ranges::fill(shared, '\xff');  // NaN
    running = {0, backwards ? blocks - 1 - block : block, blocks, shared.data()};
    run_block(threads, backwards);
  }
  TORCH_CHECK_VALUE(failure == nullptr, "device-side assert: ", failure);
}

}  // namespace losskit::gpu::emulated
