// Assertions on tensors and errors, and helpers that every suite uses.
#pragma once

#include <gtest/gtest.h>
#include <losskit/losskit.h>
#include <torch/torch.h>

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

namespace losskit::test {

using torch::Tensor;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

inline testing::AssertionResult close(const Tensor& actual, const Tensor& expected,
                                      double relative = 1e-10, double absolute = 1e-12) {
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure()
           << c10::str("shape ", actual.sizes(), " is not ", expected.sizes());
  }
  const Tensor a = actual.detach().to(torch::kCPU, torch::kDouble).flatten();
  const Tensor b = expected.detach().to(torch::kCPU, torch::kDouble).flatten();
  const Tensor wrong = torch::isclose(a, b, relative, absolute).logical_not().nonzero();
  if (wrong.size(0) == 0) {
    return testing::AssertionSuccess();
  }
  const auto i = wrong[0].item<std::int64_t>();
  return testing::AssertionFailure()
         << wrong.size(0) << " of " << a.numel() << " differ; entry " << i << " is "
         << a[i].item<double>() << ", not " << b[i].item<double>();
}

template <class Action>
testing::AssertionResult fails_naming(std::initializer_list<std::string_view> words,
                                      const Action& action) {
  try {
    action();
  } catch (const c10::Error& error) {
    for (const std::string_view word : words) {
      if (error.msg().find(word) == std::string::npos) {
        return testing::AssertionFailure() << "'" << word << "' is not in: " << error.msg();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

inline Tensor leaf(const Tensor& tensor) { return tensor.detach().clone().requires_grad_(); }
inline Tensor doubles(torch::detail::TensorDataContainer values) {
  return torch::tensor(std::move(values), torch::kDouble);
}
inline double number(const Tensor& scalar) { return scalar.item<double>(); }
inline bool all_finite(const Tensor& tensor) { return tensor.isfinite().all().item<bool>(); }
inline bool all_zero(const Tensor& tensor) { return tensor.eq(0).all().item<bool>(); }

/// Central differences of a scalar function.
template <class Function>
Tensor numerical_gradient(Function function, const Tensor& at, double step = 1e-6) {
  const Tensor point = at.detach().clone(torch::MemoryFormat::Contiguous);
  Tensor gradient = torch::empty_like(point);
  for (std::int64_t i = 0; i < point.numel(); ++i) {
    const auto value_at = [&](double shift) {
      const Tensor moved = point.clone();
      moved.view(-1)[i] += shift;
      return number(function(moved));
    };
    gradient.view(-1)[i] = (value_at(step) - value_at(-step)) / (2 * step);
  }
  return gradient;
}

class ThreadCount {
 public:
  explicit ThreadCount(int threads) { at::set_num_threads(threads); }
  ~ThreadCount() { at::set_num_threads(original_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  int original_ = at::get_num_threads();
};

}  // namespace losskit::test
