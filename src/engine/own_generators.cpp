// A thread-local dispatch key sends every op through `supply_generator`.
#include "engine/own_generators.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace losskit::engine {
namespace {

/// torch sets this key aside for a mode outside its own tree, and registers nothing under it.
constexpr c10::DispatchKey kKey = c10::DispatchKey::DeferredInit;

thread_local OwnGenerators* serving = nullptr;

at::Device device_among(c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice()) {
      return argument.toDevice();
    }
  }
  const auto* tensor = std::ranges::find_if(arguments, [](const c10::IValue& each) {
    return each.isTensor() && each.toTensor().defined();
  });
  return tensor == arguments.end() ? at::Device(at::kCPU) : tensor->toTensor().device();
}

void swap_states(at::Generator shared, at::Generator own) {
  const std::scoped_lock lock(shared.mutex());
  const at::Tensor state = shared.get_state();
  shared.set_state(own.get_state());
  own.set_state(state);
}

void supply_generator(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const auto run = [&] {
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kKey), stack);
  };
  if (serving == nullptr || !op.hasTag(at::Tag::nondeterministic_seeded)) {
    return run();
  }
  const std::size_t count = op.schema().arguments().size();
  const at::Device device = device_among(torch::jit::last(*stack, count));
  if (const std::optional<int> place = op.schema().argumentIndexWithName("generator")) {
    c10::IValue& generator = torch::jit::peek(*stack, *place, count);
    if (generator.isNone()) {
      generator = serving->of(device);
      serving->have_drawn = true;
    }
    return run();
  }
  if (device.is_cpu() || op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
    return run();  // it draws through other ops, which come here in turn
  }
  // A GPU's fused dropout and attention take no generator. The default one holds our state for
  // that one op, and then goes on from where it was.
  static std::mutex lending;
  const std::scoped_lock one_fit_at_a_time(lending);
  const at::Generator& shared = at::globalContext().defaultGenerator(device);
  OwnGenerators* const generators = std::exchange(serving, nullptr);
  const at::Generator own = generators->of(device);
  const at::Tensor before = own.get_state();
  swap_states(shared, own);
  const auto swap_back = c10::make_scope_exit([&] {
    swap_states(shared, own);
    generators->have_drawn = generators->have_drawn || !own.get_state().equal(before);
    serving = generators;
  });
  run();
}

}  // namespace

void OwnGenerators::reseed(std::uint64_t seed) {
  seed_ = seed;
  for (at::Generator& generator : generators_) {
    generator.set_current_seed(seed);
  }
}

void OwnGenerators::serve(const std::function<void()>& action) {
  // Never destroyed: another thread may still train while the process ends.
  [[maybe_unused]] static const auto* const registration = [] {
    auto* library = new torch::Library(torch::Library::IMPL, "_", kKey, __FILE__, __LINE__);
    library->fallback(torch::CppFunction::makeFromBoxedFunction<supply_generator>());
    return library;
  }();
  const c10::impl::IncludeDispatchKeyGuard intercept(kKey);
  const auto restore =
      c10::make_scope_exit([outer = std::exchange(serving, this)] { serving = outer; });
  action();
}

at::Generator OwnGenerators::of(at::Device device) {
  at::Generator shared = at::globalContext().defaultGenerator(device);
  const auto found = std::ranges::find(generators_, shared.device(), &at::Generator::device);
  if (found != generators_.end()) {
    return *found;
  }
  const std::scoped_lock lock(shared.mutex());
  generators_.push_back(shared.clone());
  generators_.back().set_current_seed(seed_);
  return generators_.back();
}

}  // namespace losskit::engine
