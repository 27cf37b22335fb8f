// Lets losses.py time calls from C++, ours and torch's own, in the process that runs the peers.
#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/l1_loss.h>
#include <ATen/ops/mse_loss.h>
#include <losskit/losses.h>
#include <torch/library.h>

#include <functional>
#include <map>

namespace {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;

void repeat(const std::function<Tensor()>& loss, const Tensor& input,
            const OptionalTensor& upstream, std::int64_t calls) {
  for (std::int64_t call = 0; call < calls; ++call) {
    const Tensor value = loss();
    if (input.requires_grad()) {
      input.mutable_grad().reset();
      value.backward(upstream.value_or(Tensor()));
    }
  }
}

void repeat_ours(std::string_view name, const Tensor& input, const Tensor& target,
                 at::ArrayRef<double> numbers, const OptionalTensor& weight,
                 std::string_view reduction, const OptionalTensor& upstream, std::int64_t calls) {
  using losskit::Reduction;
  const std::vector<losskit::Real> parameters(numbers.begin(), numbers.end());
  const std::map<std::string_view, Reduction> reductions{
      {"none", Reduction::none}, {"sum", Reduction::sum}, {"mean", Reduction::mean}};
  const losskit::LossOptions options{weight.value_or(Tensor()), reductions.at(reduction)};
  // Each public function is this one call.
  repeat([&] { return losskit::detail::call_loss(name, input, target, parameters, options); },
         input, upstream, calls);
}

void repeat_torch(std::string_view name, const Tensor& input, const Tensor& target,
                  std::string_view reduction, const OptionalTensor& upstream, std::int64_t calls) {
  const std::map<std::string_view, std::int64_t> reductions{
      {"none", at::Reduction::None}, {"sum", at::Reduction::Sum}, {"mean", at::Reduction::Mean}};
  const std::int64_t how = reductions.at(reduction);
  const std::map<std::string_view, std::function<Tensor()>> losses{
      {"mse", [&] { return at::mse_loss(input, target, how); }},
      {"l1", [&] { return at::l1_loss(input, target, how); }},
      {"huber", [&] { return at::huber_loss(input, target, how); }},
      {"binary_cross_entropy", [&] { return at::binary_cross_entropy(input, target, {}, how); }}};
  repeat(losses.at(name), input, upstream, calls);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(losskit_benchmark, library) {
  library.def("repeat_ours", repeat_ours);
  library.def("repeat_torch", repeat_torch);
}
