// Trains on the New Thyroid data with three losses, exports the best model, reloads it and
// predicts.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <losskit/losskit.h>

#include <iostream>

#include "labelled_table.h"

namespace {

struct Setting {
  const char* loss;
  losskit::Output output;
};

void run(const char* data_path, const char* model_path) {
  const LabelledTable data = read_labelled_table(data_path);
  at::manual_seed(0);
  const auto halves = at::randperm(data.labels.size(0), at::kLong).chunk(2);
  const at::Tensor train_x = data.features.index_select(0, halves[0]);
  const at::Tensor train_y = data.labels.index_select(0, halves[0]);
  const at::Tensor test_x = data.features.index_select(0, halves[1]);
  const at::Tensor test_y = data.labels.index_select(0, halves[1]);

  fmt::print("{} rows, with the classes {}.\n", data.labels.size(0),
             fmt::join(data.class_names, ", "));
  fmt::print("Test error on one random half of the rows:\n");
  losskit::Mlp best = nullptr;
  double lowest_error = 2;
  for (const Setting& setting :
       {Setting{"mse", losskit::Output::tanh}, Setting{"ce", losskit::Output::softmax},
        Setting{"exp:tau=0.1", losskit::Output::tanh}}) {
    const losskit::Mlp model({.features = train_x.size(1),
                              .hidden = {4},
                              .outputs = std::ssize(data.class_names),
                              .output = setting.output,
                              .initialization = losskit::Initialization::small,
                              .seed = 0,
                              .feature_names = data.feature_names,
                              .class_names = data.class_names});
    losskit::fit(model, train_x, train_y, {.loss = setting.loss, .epochs = 100});
    const auto error = model->predict(test_x).ne(test_y).to(at::kDouble).mean().item<double>();
    fmt::print("  {:12} {:5.2f}%\n", setting.loss, 100 * error);
    if (error < lowest_error) {
      lowest_error = error;
      best = model;
    }
  }

  losskit::save_torchscript(best, model_path);
  const losskit::Mlp reloaded = losskit::load_torchscript(model_path);
  fmt::print("Exported the best model to {}. Reloaded, it predicts:\n", model_path);
  const auto& names = reloaded->options().class_names;
  const at::Tensor predicted = reloaded->predict(test_x);
  const at::Tensor confidence = reloaded->forward(test_x).amax(1);
  for (int row = 0; row < 5; ++row) {
    fmt::print("  {:6} with probability {:.2f} (truth: {})\n",
               names[predicted[row].item<std::int64_t>()], confidence[row].item<double>(),
               names[test_y[row].item<std::int64_t>()]);
  }

  fmt::print("One split is noisy. The mean over 100, by the paper's procedure:\n");
  const losskit::StudyResult result = losskit::study(data.features, data.labels,
                                                     {.losses = {"mse", "ce", "exp:tau=0.1"},
                                                      .hidden = {{4}},
                                                      .protocol = losskit::Protocol::swap});
  for (const losskit::StudyRow& row : result.rows) {
    fmt::print("  {:12} {:5.2f}% ± {:.2f}\n", row.loss, 100 * row.error, 100 * row.std);
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) {
    std::cerr << "usage: demo DATA.csv MODEL.pt\n";
    return 2;
  }
  try {
    run(argv[1], argv[2]);
  } catch (const c10::Error& error) {
    std::cerr << error.msg() << '\n';
    return 1;
  }
}
