// Runs scripted losses in a program that only links losskit.   usage: run_script FILE...
// Each file is a module with the attributes `input` and `target`. Prints its value and the norm of
// its gradient.
#include <torch/csrc/jit/serialization/import.h>

#include <iomanip>
#include <iostream>
#include <span>

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  for (const char* path : std::span(arguments, count).subspan(1)) {
    torch::jit::Module module = torch::jit::load(path);
    const at::Tensor input = module.attr("input").toTensor().detach().requires_grad_();
    const at::Tensor value = module.forward({input, module.attr("target")}).toTensor();
    value.backward();
    std::cout << std::setprecision(17) << value.item<double>() << ' '
              << input.grad().norm().item<double>() << '\n';
  }
}
