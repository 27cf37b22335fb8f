// Lets fit.py call `fit` in the process that runs its peers.
#include <losskit/fit.h>
#include <torch/library.h>

namespace {

/// Returns the last training loss.
double fit_classifier(const at::Tensor& features, const at::Tensor& labels,
                      std::vector<std::int64_t> widths, bool adam, std::int64_t epochs,
                      std::int64_t engine) {
  const losskit::Mlp model(
      {.features = widths.front(),
       .hidden = {widths.begin() + 1, widths.end() - 1},
       .outputs = widths.back(),
       .output = widths.back() == 1 ? losskit::Output::sigmoid : losskit::Output::softmax,
       .seed = 0});
  const losskit::FitResult result =
      losskit::fit(model, features, labels,
                   {.epochs = epochs,
                    .optimizer = adam ? losskit::Optimizer::adam : losskit::Optimizer::lbfgs,
                    .engine = static_cast<losskit::Engine>(engine)});
  return result.history.back().training_loss;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(losskit_benchmark, library) { library.def("fit", fit_classifier); }
