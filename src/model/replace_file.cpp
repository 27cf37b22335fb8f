#include "model/replace_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "formula/message.h"

namespace losskit {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { (void)std::fclose(file); }
};

void write_new_file(const fs::path& path, std::string_view contents) {
  const std::unique_ptr<std::FILE, Close> file(std::fopen(path.c_str(), "wbx"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
}

}  // namespace

void replace_file(const fs::path& path, std::string_view contents) {
  fs::path temporary;
  try {
    const fs::path target = fs::weakly_canonical(path);
    const fs::file_status old = fs::status(target);
    LOSSKIT_CHECK(!fs::exists(old) || fs::is_regular_file(old),
                  "cannot write {}: it is a directory or a special file", path);
    temporary = target.parent_path() / formatted(".losskit-{}.tmp", std::random_device()());
    write_new_file(temporary, contents);
    if (fs::exists(old)) {
      fs::permissions(temporary, old.permissions());
    }
    fs::rename(temporary, target);
  } catch (const std::system_error& error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    LOSSKIT_CHECK(false, "cannot write {}: {}", path, error.code().message());
  }
}

}  // namespace losskit
