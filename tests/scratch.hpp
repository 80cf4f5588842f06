#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "sys/error.hpp"

namespace devbox::tests {

/// A fresh directory that is removed with its owner.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "devbox-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) sys::throw_errno("cannot make a scratch directory");
    path_ = std::filesystem::canonical(name);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  /// Writes a file, with its parents, and returns its full path.
  std::filesystem::path write(const std::string& name, std::string_view content) const {
    auto file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << content;
    return file;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace devbox::tests
