#include "config/data/builtin.hpp"

#include <array>

namespace devbox::config {

std::span<const Builtin> builtins() {
  static constexpr auto files = std::to_array<Builtin>({
#include "builtin_files.inc"
  });
  return files;
}

const Builtin* find_builtin(std::string_view kind, std::string_view name) {
  for (const Builtin& file : builtins()) {
    if (file.kind == kind && file.name == name) return &file;
  }
  return nullptr;
}

std::vector<std::string_view> builtin_names(std::string_view kind) {
  std::vector<std::string_view> names;
  for (const Builtin& file : builtins()) {
    if (file.kind == kind) names.push_back(file.name);
  }
  return names;
}

}  // namespace devbox::config
