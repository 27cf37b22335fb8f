// Writes an exported model. It is the only file that uses TorchScript.
// docs/deployment.md describes the format.
#include "losskit/torchscript.h"

#include <ATen/ops/tensor.h>
#include <torch/csrc/jit/api/module.h>

#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "formula/message.h"
#include "formula/names.h"
#include "model/archive.h"
#include "model/encoding.h"
#include "model/replace_file.h"

namespace losskit {
namespace {

// These mirror MlpImpl's methods. Users' names are attributes, and never become source text.
constexpr std::string_view kSharedMethods = R"script(
def standardize(self, x: Tensor) -> Tensor:
    width = len(self.feature_names)
    assert x.dim() == 2 and x.size(1) == width, (
        "the model takes features of shape [N, {}], but got {}".format(width, x.size()))
    if not bool(torch.isfinite(x.sum())):
        bad = torch.nonzero(torch.isinf(x) if self.fills_missing else ~torch.isfinite(x))
        assert bad.size(0) == 0, (
            "features has NaN or an infinity in row {}, column {} (counting from 0)".format(
                int(bad[0][0]), int(bad[0][1])))
    x = x.double()
    if self.input_source.numel() > 0:
        counts = self.category_counts
        bad = torch.nonzero((counts > 0) & ((x < 0) | (x >= counts) | (x > x.floor())))
        assert bad.size(0) == 0, (
            "features has no category's code in row {}, column {} (counting from 0)".format(
                int(bad[0][0]), int(bad[0][1])))
        x = x.index_select(1, self.input_source)
        x = torch.where((self.input_code < 0) | x.isnan(), x, (x == self.input_code).double())
    z = (x - self.feature_mean) / self.feature_scale
    return (z.nan_to_num(0.0) if self.fills_missing else z).type_as(self.weight0)
)script";

constexpr std::string_view kClassifierMethods = R"script(
def forward(self, x: Tensor) -> Tensor:
    z = self.logits(x)
    if self.output == "tanh":
        z = 2 * z
    if z.size(1) == 1:
        z = torch.cat([-z, z], 1)
    if self.output != "softmax":
        z = torch.log_sigmoid(z)
    return torch.softmax(z, 1).to(torch.promote_types(x.dtype, z.dtype))

def predict(self, x: Tensor) -> Tensor:
    z = self.logits(x)
    if z.size(1) == 1:
        return (z.squeeze(1) > 0).long()
    return z.argmax(1)
)script";

constexpr std::string_view kRegressorMethods = R"script(
def forward(self, x: Tensor) -> Tensor:
    z = self.logits(x)
    return (z * self.target_scale + self.target_mean).to(torch.promote_types(x.dtype, z.dtype))

def predict(self, x: Tensor) -> Tensor:
    return self.forward(x)
)script";

std::string source_of(const MlpImpl& model) {
  std::ostringstream source;
  source << kSharedMethods << "\ndef logits(self, x: Tensor) -> Tensor:\n"
         << "    z = self.standardize(x)\n";
  for (std::size_t layer = 0; layer < model.weights.size(); ++layer) {
    if (layer > 0) {
      source << "    z = torch." << name_of(model.options().activation) << "(z)\n";
    }
    const std::string number = std::to_string(layer);
    source << "    z = torch.linear(z, self.weight" << number << ", self.bias" << number << ")\n";
  }
  source << "    return z\n" << (model.is_classifier() ? kClassifierMethods : kRegressorMethods);
  return source.str();
}

/// Python could not read any other text back.
std::vector<std::string> checked_utf8(const std::vector<std::string>& names, const char* option) {
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::u8string bytes(names[i].begin(), names[i].end());
    std::mbstate_t state{};
    const int valid = utf8.length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size());
    LOSSKIT_CHECK_VALUE(valid == std::ssize(bytes), "{}[{}] is not valid UTF-8", option, i);
  }
  return names;
}

torch::jit::Module to_script(const MlpImpl& model) {
  torch::jit::Module script("__torch__.LosskitMlp");
  const auto attribute = [&](const std::string& name, const c10::IValue& value) {
    script.register_attribute(name, value.type(), value);
  };
  const MlpOptions& options = model.options();
  attribute("training", false);
  attribute("losskit_format", kFormatVersion);
  attribute("hidden", options.hidden);
  attribute("activation", std::string(name_of(options.activation)));
  attribute("output", std::string(name_of(options.output)));
  attribute("feature_names", checked_utf8(options.feature_names, "feature_names"));
  attribute("class_names", checked_utf8(options.class_names, "class_names"));
  Categories categories = options.categories;
  categories.resize(options.features);
  for (const std::vector<std::string>& names : categories) {
    checked_utf8(names, "a feature's categories");
  }
  attribute("feature_categories", categories);
  attribute("fills_missing", options.fill_missing);
  const Encoding encoding(options.features, categories);
  script.register_buffer("category_counts", at::tensor(encoding.counts, at::kLong));
  script.register_buffer("input_source", at::tensor(encoding.source, at::kLong));
  script.register_buffer("input_code", at::tensor(encoding.code, at::kLong));
  for (const auto& parameter : model.named_parameters()) {
    script.register_parameter(parameter.key(), parameter.value().detach().cpu(), false);
  }
  for (const auto& buffer : model.named_buffers()) {
    script.register_buffer(buffer.key(), buffer.value().cpu());
  }
  script.define(source_of(model));
  return script;
}

}  // namespace

std::string to_archive(const MlpImpl& model) {
  std::ostringstream contents;
  to_script(model).save(contents);
  return contents.str();
}

void save_torchscript(const Mlp& model, const std::filesystem::path& path) {
  replace_file(path, to_archive(*model));
}

}  // namespace losskit
