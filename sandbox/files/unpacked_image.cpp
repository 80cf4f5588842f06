#include "sandbox/files/unpacked_image.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox {

using sys::Path;

Path Image::resolve(const Path& wanted) const {
  if (!wanted.has_relative_path()) return wanted;
  const sys::Descriptor found = sys::open_in_root(root.get(), wanted, O_PATH);
  if (!found) return resolve(wanted.parent_path()) / wanted.filename();
  const Path real = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", found.get()));
  return real == path ? "/" : real.native().substr(path.native().size());
}

bool Image::has(const Path& wanted) const {
  return static_cast<bool>(sys::open_in_root(root.get(), wanted, O_PATH));
}

bool Image::has_program(const std::string& name) const {
  if (name.find('/') != std::string::npos) return name.starts_with('/') && has(name);
  return std::ranges::any_of(sys::split(environment.at("PATH"), ':'), [&](const Path& directory) {
    return directory.is_absolute() && has(directory / name);
  });
}

std::optional<std::string> Image::read(const Path& wanted) const {
  const sys::Descriptor file = sys::open_in_root(root.get(), wanted, O_RDONLY);
  return file ? sys::read_all(file.get(), config::limits::image_document_bytes) : std::nullopt;
}

}  // namespace devbox::sandbox
