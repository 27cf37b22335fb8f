#include <sys/resource.h>
#include <torch/script.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "support/data.h"

namespace losskit::test {
namespace {

namespace fs = std::filesystem;

class TorchScript : public testing::Test {
 protected:
  void SetUp() override {
    torch::manual_seed(0);
    fs::create_directories(folder_);
  }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path folder_ = fs::temp_directory_path() / c10::str("losskit-test-", getpid());
  fs::path file_ = folder_ / "model.pt";
};

TEST_F(TorchScript, ComputesWhatTheModelComputes) {
  const Tensor x = 100 + 10 * torch::randn({30, 3}, torch::kDouble);
  const Tensor labels = torch::arange(30) % 2;
  for (const Activation activation :
       {Activation::tanh, Activation::sigmoid, Activation::relu, Activation::gelu}) {
    for (const Output output : {Output::softmax, Output::sigmoid, Output::tanh, Output::linear}) {
      for (const std::int64_t outputs : {output == Output::softmax ? 2 : 1, 3}) {
        const Mlp model({.features = 3,
                         .hidden = {4, 2},
                         .outputs = outputs,
                         .activation = activation,
                         .output = output});
        fit(model, x, output == Output::linear ? x.slice(1, 0, outputs) : labels, {.epochs = 3});
        save_torchscript(model, file_);
        torch::jit::Module script = torch::jit::load(file_);
        for (const Tensor& input : {x, x.to(torch::kFloat), x.to(torch::kLong), x.slice(0, 0, 0)}) {
          const Tensor result = script.forward({input}).toTensor();
          EXPECT_EQ(result.scalar_type(), model->forward(input).scalar_type());
          EXPECT_TRUE(close(result, model->forward(input), 1e-6));
          EXPECT_TRUE(
              close(script.run_method("predict", input).toTensor(), model->predict(input), 1e-6));
        }
        EXPECT_TRUE(load_torchscript(file_)->forward(x).equal(model->forward(x)));
      }
    }
  }
}

TEST_F(TorchScript, ALoadedModelTrainsOnAsTheOriginalDoes) {
  for (const torch::Dtype type : {torch::kFloat, torch::kDouble}) {
    Mlp model = thyroid_model();
    model->to(type);
    fit(model, thyroid().features, thyroid().labels, {.epochs = 5});
    save_torchscript(model, file_);
    const Mlp loaded = load_torchscript(file_);
    const double before = thyroid_error(loaded);
    for (const Mlp& each : {model, loaded}) {
      fit(each, thyroid().features.slice(0, 20), thyroid().labels.slice(0, 20), {.epochs = 50});
    }
    EXPECT_TRUE(loaded->forward(thyroid().features).equal(model->forward(thyroid().features)));
    EXPECT_LT(thyroid_error(loaded), before);
  }
}

TEST_F(TorchScript, NamesStayText) {
  const std::vector<std::string> names{"a\"\n    raise Exception()", "größe {} \\"};
  save_torchscript(Mlp({.features = 2, .outputs = 2, .feature_names = names, .class_names = names}),
                   file_);
  EXPECT_EQ(load_torchscript(file_)->options().feature_names, names);
  EXPECT_EQ(load_torchscript(file_)->options().class_names, names);
  const Mlp latin1({.features = 1, .outputs = 2, .class_names = {"a", "caf\xe9"}});
  EXPECT_TRUE(fails_naming({"class_names[1]", "UTF-8"}, [&] { save_torchscript(latin1, file_); }));
}

TEST_F(TorchScript, AFailedSaveLeavesTheOldFileAndNoOther) {
  const Mlp model = thyroid_model();
  save_torchscript(model, file_);

  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small{1000, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto outcome =
      fails_naming({"model.pt", "too large"}, [&] { save_torchscript(Curve::model(), file_); });
  setrlimit(RLIMIT_FSIZE, &original);
  (void)std::signal(SIGXFSZ, handler);

  EXPECT_TRUE(outcome);
  EXPECT_TRUE(weights_of(*load_torchscript(file_)).equal(weights_of(*model)));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(TorchScript, SavingFollowsALinkAndKeepsPermissions) {
  save_torchscript(thyroid_model(), file_);
  fs::permissions(file_, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(file_, folder_ / "link.pt");
  save_torchscript(Curve::model(), folder_ / "link.pt");
  EXPECT_FALSE(load_torchscript(file_)->is_classifier());
  EXPECT_EQ(fs::status(file_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(TorchScript, NamesWhatIsWrongWithAFile) {
  const auto loading = [&] { load_torchscript(file_); };
  EXPECT_TRUE(fails_naming({"model.pt", "no such file"}, loading));
  EXPECT_TRUE(fails_naming({"missing", "No such file"},
                           [&] { save_torchscript(thyroid_model(), folder_ / "missing/m.pt"); }));
  EXPECT_TRUE(fails_naming({"directory"}, [&] { save_torchscript(thyroid_model(), folder_); }));
  std::ofstream(file_) << "not a model";
  EXPECT_TRUE(fails_naming({"model.pt", "as a losskit model"}, loading));
  torch::jit::Module("other").save(file_);
  EXPECT_TRUE(fails_naming({"not written by save_torchscript"}, loading));

  save_torchscript(thyroid_model(), file_);
  torch::jit::Module newer = torch::jit::load(file_);
  newer.setattr("losskit_format", 999);
  newer.save(file_);
  EXPECT_TRUE(fails_naming({"format 999", "upgrade"}, loading));
}

// The samples were written by the release that introduced their format, and are never replaced.
TEST_F(TorchScript, OpensFormat1) {
  const fs::path sample = LOSSKIT_SOURCE_DIR "/tests/model/samples/format_1.pt";
  const Mlp model = load_torchscript(sample);
  EXPECT_EQ(model->options().class_names, thyroid().class_names);
  EXPECT_EQ(model->options().feature_names, thyroid().feature_names);
  const Tensor by_the_files_own_code =
      torch::jit::load(sample).forward({thyroid().features}).toTensor();
  EXPECT_TRUE(close(model->forward(thyroid().features), by_the_files_own_code, 1e-5));
  EXPECT_LT(thyroid_error(model), 0.05);
}

TEST_F(TorchScript, OpensFormat2) {
  const fs::path sample = LOSSKIT_SOURCE_DIR "/tests/model/samples/format_2.pt";
  const Mlp model = load_torchscript(sample);
  EXPECT_EQ(model->options().categories, (Categories{{}, {"blue", "green", "red"}}));
  const Tensor rows = doubles({{0., 1.}, {kNan, 0.}, {2., kNan}, {-1., 2.}});
  EXPECT_TRUE(model->predict(rows).equal(torch::tensor({1, 0, 1, 0})));

  // The sample's own code, and that which is written today.
  save_torchscript(model, file_);
  for (const fs::path& path : {sample, fs::path(file_)}) {
    torch::jit::Module script = torch::jit::load(path);
    EXPECT_TRUE(close(model->forward(rows), script.forward({rows}).toTensor(), 1e-5));
    EXPECT_ANY_THROW(script.forward({doubles({{0., 3.}})}));
    EXPECT_ANY_THROW(script.forward({doubles({{kInf, 0.}})}));
  }
}

}  // namespace
}  // namespace losskit::test
