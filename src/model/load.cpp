// Opens an exported model of any format. docs/deployment.md describes them.
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "formula/message.h"
#include "formula/names.h"
#include "losskit/torchscript.h"
#include "model/architecture.h"
#include "model/archive.h"
#include "model/encoding.h"
#include "model/stored_data.h"

namespace losskit {
namespace {

std::vector<std::string> texts_of(const c10::IValue& list) {
  std::vector<std::string> texts;
  for (const c10::IValue& element : list.toTupleRef().elements()) {
    texts.push_back(element.toStringRef());
  }
  return texts;
}

Mlp model_from(const std::string& archive) {
  const std::map<std::string, c10::IValue> stored = read_attributes(archive);
  const std::int64_t version = stored.at("losskit_format").toInt();
  LOSSKIT_CHECK_VALUE(version <= kFormatVersion,
                      "it has format {}, and this losskit reads up to {}; upgrade losskit", version,
                      kFormatVersion);
  MlpOptions options{
      .hidden = integers_of(stored.at("hidden")),
      .outputs = stored.at("target_mean").toTensor().numel(),
      .activation = parse_name<Activation>(stored.at("activation").toStringRef(), "activation"),
      .output = parse_name<Output>(stored.at("output").toStringRef(), "output"),
      .seed = 0,
      .feature_names = texts_of(stored.at("feature_names")),
      .class_names = texts_of(stored.at("class_names"))};
  options.features = std::ssize(options.feature_names);
  if (version >= 2) {
    for (const c10::IValue& list : stored.at("feature_categories").toTupleRef().elements()) {
      options.categories.push_back(texts_of(list));
    }
    options.fill_missing = stored.at("fills_missing").toBool();
  }
  const Architecture architecture(Encoding(options.features, options.categories).inputs(),
                                  options.hidden, options.outputs, options.activation,
                                  options.output);
  // Before memory is taken for them. The factor allows for an archive that was compressed again.
  LOSSKIT_CHECK_VALUE(architecture.parameter_count() <= 1000 * std::ssize(archive),
                      "it is too small for the layers that it names");

  Mlp model(std::move(options));
  const at::ScalarType type = stored.at("weight0").toTensor().scalar_type();
  for (const auto& tensors : {model->named_parameters(), model->named_buffers()}) {
    for (const auto& entry : tensors) {
      const at::Tensor tensor = stored.at(entry.key()).toTensor();
      LOSSKIT_CHECK_VALUE(tensor.sizes() == entry->sizes(), "{} has shape {} instead of {}",
                          entry.key(), tensor.sizes(), entry->sizes());
      entry->set_data(tensor.to(entry->requires_grad() ? type : entry->scalar_type(), false,
                                /*copy=*/true, at::MemoryFormat::Contiguous));
    }
  }
  return model;
}

Mlp open_archive(const std::string& archive, std::string_view source) {
  std::string cause = "it is damaged";
  try {
    return model_from(archive);
  } catch (const c10::ValueError& error) {
    cause = error.msg();
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): from a field of the wrong type
  } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): from a missing one
  }
  LOSSKIT_THROW_VALUE("cannot load {} as a losskit model: {}", source, cause);
}

}  // namespace

Mlp from_archive(const std::string& contents) { return open_archive(contents, "the pickled data"); }

Mlp load_torchscript(const std::filesystem::path& path) {
  LOSSKIT_CHECK_VALUE(std::filesystem::is_regular_file(path), "cannot load {}: no such file", path);
  const std::ifstream file(path, std::ios::binary);
  LOSSKIT_CHECK_VALUE(file.is_open(), "cannot load {}: it cannot be read", path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return open_archive(std::move(contents).str(), formatted("{}", path));
}

}  // namespace losskit
