// Fuzzes the loader of exported models.
#include <caffe2/serialize/inline_container.h>

#include <fstream>
#include <sstream>

#include "model/archive.h"
#include "model/random.h"
#include "support/data.h"

namespace losskit::test {
namespace {

std::string sample() {
  std::ostringstream bytes;
  bytes << std::ifstream(LOSSKIT_SOURCE_DIR "/tests/model/samples/format_2.pt").rdbuf();
  return bytes.str();
}

/// Nothing if it is refused with the usual message. Any other exception fails the test.
std::optional<Mlp> try_to_load(const std::string& archive) {
  try {
    return from_archive(archive);
  } catch (const c10::ValueError& error) {
    EXPECT_NE(error.msg().find("as a losskit model"), std::string::npos) << error.msg();
    return std::nullopt;
  }
}

/// With right checksums.
std::string rewritten(const std::string& archive,
                      const std::function<void(const std::string&, std::string&)>& change) {
  std::istringstream stream(archive);
  caffe2::serialize::PyTorchStreamReader reader(&stream);
  std::string result;
  caffe2::serialize::PyTorchStreamWriter writer([&](const void* data, std::size_t size) {
    result.append(static_cast<const char*>(data), size);
    return size;
  });
  for (const std::string& name : reader.getAllRecords()) {
    const auto [data, size] = reader.getRecord(name);
    std::string contents(static_cast<const char*>(data.get()), size);
    change(name, contents);
    writer.writeRecord(name, contents.data(), contents.size());
  }
  writer.writeEndOfFile();
  return result;
}

TEST(DamagedFile, IsRefusedOrElseGivesTheSameModel) {
  const std::string whole = sample();
  const Mlp original = from_archive(whole);
  const Tensor rows = doubles({{0., 1.}, {kNan, 0.}, {2., kNan}, {-1., 2.}});
  Random random(0);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = whole;
    char& byte = damaged[random.bits() % whole.size()];
    byte = static_cast<char>(byte ^ 1 << random.bits() % 8);
    if (const std::optional<Mlp> model = try_to_load(damaged)) {
      // The bit was padding, a date or the like.
      EXPECT_TRUE((*model)->forward(rows).equal(original->forward(rows)));
      EXPECT_EQ((*model)->options().categories, original->options().categories);
      EXPECT_EQ((*model)->options().class_names, original->options().class_names);
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
  for (std::size_t size = 0; size + 22 < whole.size(); size += 37) {
    EXPECT_FALSE(try_to_load(whole.substr(0, size)));
  }
}

TEST(DamagedFile, WithRightChecksumsIsRefusedOrGivesAModelThatRuns) {
  const std::string whole = sample();
  Random random(0);
  const auto mangle = [&](const std::string& name, std::string& contents) {
    const bool is_chosen =
        name == "data.pkl" || (name.starts_with("data/") && random.bits() % 50 == 0);
    if (is_chosen) {
      const std::size_t place = random.bits() % contents.size();
      const std::string other =
          random.bits() % 2 == 0
              ? std::string(1, static_cast<char>(random.bits()))
              : contents.substr(random.bits() % contents.size(), random.bits() % 9);
      contents.replace(place, random.bits() % 3, other);
    }
  };
  for (int trial = 0; trial < 3000; ++trial) {
    if (const std::optional<Mlp> model = try_to_load(rewritten(whole, mangle))) {
      EXPECT_EQ((*model)->predict(torch::zeros({3, (*model)->options().features})).size(0), 3);
    }
  }
}

TEST(DamagedFile, ItsCodeIsNeverRead) {
  const auto spoil_code = [](const std::string& name, std::string& contents) {
    contents = name.starts_with("code/") ? "this is no TorchScript" : contents;
  };
  EXPECT_TRUE(weights_of(*from_archive(rewritten(sample(), spoil_code)))
                  .equal(weights_of(*from_archive(sample()))));
}

}  // namespace
}  // namespace losskit::test
