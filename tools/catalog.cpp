// Prints what the compiler knows of each listed loss as JSON, for generate.py. It needs no torch.
#include <array>
#include <iomanip>
#include <iostream>

#include "losskit/formula/list.h"

namespace {

using namespace losskit::formula;

template <class Formula>
bool print() {
  if constexpr (!requires { Formula::form; }) {
    constexpr std::array kFamilies{"residual",     "pair",     "summed_pair",
                                   "squared_norm", "log_mean", "row"};
    std::cout << R"({"name": ")" << Formula::name << R"(", "family": ")"
              << kFamilies[static_cast<int>(Formula::family)] << R"(", "parameters": [)";
    for (const char* separator = ""; const Parameter& parameter : Formula::parameters) {
      std::cout << separator << R"({"name": ")" << parameter.name << R"(", "type": ")"
                << (parameter.is_real()                ? "real"
                    : parameter.domain == Domain::flag ? "bool"
                                                       : "int")
                << R"(", "is_scale": )" << (parameter.domain == Domain::scale);
      if (parameter.default_value) {
        std::cout << R"(, "default": )" << *parameter.default_value;
      }
      std::cout << "}";
      separator = ", ";
    }
    std::cout << "]}\n";
  }
  return true;
}

}  // namespace

int main() {
  std::cout << std::boolalpha << std::setprecision(17);
  AllLosses::map([]<class Formula>() { return print<Formula>(); });
}
