// Prints both papers' tables in Markdown, each figure beside the published one.
//   reproduce [--all] DATA_FOLDER
// docs/reproduction.md names the files and the settings. Sets that the folder lacks are skipped,
// or with --all refused.
// The exit status is 1 if a figure is further from the paper's than is allowed there.
#include <fmt/format.h>
#include <losskit/losskit.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>

#include "../labelled_table.h"
#include "published.h"

namespace {

using std::filesystem::path;

class Tally {
 public:
  /// Returns the mark that a figure gets in its table.
  const char* judge(bool within_bound) {
    ++judged_;
    missed_ += within_bound ? 0 : 1;
    return within_bound ? "" : " **missed**";
  }

  [[nodiscard]] int finish() const {
    fmt::print("\n{} of {} judged figures are within their bounds.\n", judged_ - missed_, judged_);
    return missed_ == 0 ? 0 : 1;
  }

 private:
  int judged_ = 0;
  int missed_ = 0;
};

path file_of(const path& folder, const std::string& name) { return folder / (name + ".csv"); }

/// Returns whether there are any.
bool report_missing_sets(const path& folder) {
  std::vector<std::string> names{"crabs"};
  for (const auto& table : {published::silva_table_2(), published::silva_table_3()}) {
    std::ranges::transform(table, std::back_inserter(names), &published::SilvaSet::file);
  }
  std::erase_if(names,
                [&](const auto& name) { return std::filesystem::exists(file_of(folder, name)); });
  for (const std::string& name : names) {
    std::cerr << "missing: there is no " << file_of(folder, name) << '\n';
  }
  return !names.empty();
}

std::optional<LabelledTable> read_if_present(const path& folder, const std::string& name) {
  const path file = file_of(folder, name);
  return std::filesystem::exists(file) ? std::optional(read_labelled_table(file)) : std::nullopt;
}

void silva_set(const LabelledTable& data, const published::SilvaSet& set,
               losskit::Protocol protocol, double allowance, Tally& tally) {
  losskit::StudyOptions options{.protocol = protocol, .narrow_gradually = false};
  for (const published::SilvaRow& row : set.rows) {
    options.losses.push_back(row.loss);
  }
  for (const std::int64_t units : set.hidden) {
    options.hidden.push_back({units});
  }
  // Olive's printed sizes cannot give its printed errors, so a fourth size is judged instead,
  // against the best of the three. CTG has other features than the paper's.
  const bool olive = set.file == "olive";
  if (olive) {
    options.hidden.push_back({20});
  }
  const losskit::StudyResult result = losskit::study(data.features, data.labels, options);

  const std::size_t sizes = options.hidden.size();
  for (std::size_t size = 0; size < sizes; ++size) {
    const bool printed = size < set.hidden.size();
    const bool judged = set.file != "ctg" && printed != olive;
    fmt::print("| {} | {}{} |", set.file, options.hidden[size][0], judged ? "" : "†");
    for (std::size_t loss = 0; loss < set.rows.size(); ++loss) {
      const auto& errors = set.rows[loss].errors;
      const double paper = printed ? errors[size] : std::ranges::min(errors);
      const losskit::StudyRow& row = result.rows[loss * sizes + size];
      fmt::print(" {:.2f} ({:.2f}){}{} |", 100 * row.error, paper,
                 judged ? tally.judge(100 * row.error <= paper + allowance) : "",
                 row.failed > 0 ? fmt::format(", {} failed", row.failed) : "");
    }
    fmt::print("\n");
  }
}

void silva_table(const path& folder, const std::vector<published::SilvaSet>& sets,
                 losskit::Protocol protocol, double allowance, Tally& tally) {
  std::string rule = "| --- | --- |";
  fmt::print("| set | hidden units |");
  for (const published::SilvaRow& row : sets.front().rows) {
    fmt::print(" {} |", row.label);
    rule += " --- |";
  }
  fmt::print("\n{}\n", rule);
  for (const published::SilvaSet& set : sets) {
    if (const auto data = read_if_present(folder, set.file)) {
      silva_set(*data, set, protocol, allowance, tally);
    }
  }
}

// One setting serves both of Zahra's experiments.
constexpr std::int64_t kZahraUnits = 10;
constexpr std::int64_t kZahraEpochs = 500;
constexpr auto kZahraOptimizer = losskit::Optimizer::levenberg_marquardt;
constexpr auto kZahraInitialization = losskit::Initialization::nguyen_widrow;

double crab_accuracy(const LabelledTable& crabs, const char* loss) {
  const losskit::StudyResult result = losskit::study(crabs.features, crabs.labels,
                                                     {.losses = {loss},
                                                      .hidden = {{kZahraUnits}},
                                                      .epochs = kZahraEpochs,
                                                      .train_fraction = 0.7,
                                                      .initialization = kZahraInitialization,
                                                      .optimizer = kZahraOptimizer});
  return 100 * (1 - result.rows[0].error);
}

double curve_rmse(const char* loss) {
  constexpr int kStarts = 20;
  const at::Tensor x = at::linspace(-2, 2, 501, at::kDouble).unsqueeze(1);
  const at::Tensor y = x.abs().pow(2.0 / 3);
  double sum = 0;
  for (int seed = 0; seed < kStarts; ++seed) {
    const losskit::Mlp model({.features = 1,
                              .hidden = {kZahraUnits},
                              .outputs = 1,
                              .output = losskit::Output::linear,
                              .initialization = kZahraInitialization,
                              .seed = seed});
    losskit::fit(
        model, x, y,
        {.loss = loss, .epochs = kZahraEpochs, .optimizer = kZahraOptimizer, .auto_scale = false});
    sum += losskit::mse_loss(model->forward(x), y).sqrt().item<double>();
  }
  return sum / kStarts;
}

void zahra_tables(const path& folder, Tally& tally) {
  const auto crabs = read_if_present(folder, "crabs");
  fmt::print("| loss | crabs, % correct | abs(x)^(2/3), RMSE |\n| --- | --- | --- |\n");
  for (const published::ZahraRow& row : published::kZahra) {
    fmt::print("| `{}` |", row.loss);
    if (crabs) {
      const double accuracy = crab_accuracy(*crabs, row.loss);
      fmt::print(" {:.1f} ({:.1f}){}", accuracy, row.crab_accuracy, tally.judge(accuracy >= 95));
    }
    const double rmse = curve_rmse(row.loss);
    const double bound = std::string(row.loss) == "l1" ? 0.0156 : 0.0052;
    fmt::print(" | {:.4f} ({:.4f}){} |\n", rmse, row.curve_rmse, tally.judge(rmse <= bound));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const bool needs_all = argc == 3 && std::string(argv[1]) == "--all";
  const path folder = argv[argc - 1];
  if ((argc != 2 && !needs_all) || !std::filesystem::is_directory(folder)) {
    std::cerr << "usage: reproduce [--all] DATA_FOLDER\n";
    return 2;
  }
  if (report_missing_sets(folder) && needs_all) {
    return 2;
  }
  try {
    Tally tally;
    fmt::print("Each cell is losskit's figure, then the paper's in brackets. † is not judged.\n");
    fmt::print("\n### Silva et al., table 2: test error in percent\n\n");
    silva_table(folder, published::silva_table_2(), losskit::Protocol::swap, 1.0, tally);
    fmt::print("\n### Silva et al., table 3: test error in percent\n\n");
    silva_table(folder, published::silva_table_3(), losskit::Protocol::holdout, 1.5, tally);
    fmt::print("\n### Zahra et al., tables 2 and 3\n\n");
    zahra_tables(folder, tally);
    return tally.finish();
  } catch (const c10::Error& error) {
    std::cerr << error.msg() << '\n';
    return 2;
  }
}
