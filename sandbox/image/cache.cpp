#include "sandbox/image/cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/image/manifest.hpp"
#include "sandbox/image/unpack.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/say.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::image {
namespace {

using sys::Descriptor;
using sys::Path;

constexpr const char* usual_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Empty for a registry's reference. A sandbox may have put a link or a pipe in its place.
Descriptor open_archive(const std::string& reference, struct stat& status) {
  if (!reference.starts_with('/')) return {};
  Descriptor file = sys::open_at(AT_FDCWD, reference, O_RDONLY, sys::Links::refuse);
  if (!file || ::fstat(file.get(), &status) != 0)
    sys::throw_errno("cannot read the image " + reference);
  if (!S_ISREG(status.st_mode)) {
    throw sys::Error(fmt::format("the image {} is no file", reference),
                     "make an archive with: docker save -o FILE IMAGE");
  }
  return file;
}

/// The name of the link to the image's digest.
std::string link_name(const std::string& reference, const struct stat& archive) {
  return "name-" +
         sys::sha256_hex(fmt::format("{} {} {} {} {}", reference, archive.st_ino, archive.st_size,
                                     archive.st_ctim.tv_sec, archive.st_ctim.tv_nsec));
}

}  // namespace

Cache::Cache(const Path& state) : directory_(sys::ResolvedPath::of(state).end / "images") {}

Image Cache::find(const std::string& reference) const {
  Image image{.environment = {{"PATH", usual_path}}};
  struct stat archive{};
  open_archive(reference, archive);
  std::error_code error;
  const Path entry =
      directory_ / std::filesystem::read_symlink(directory_ / link_name(reference, archive), error);
  Descriptor root = sys::open_at(AT_FDCWD, entry / "root", O_RDONLY, sys::Links::follow);
  if (!root || ::flock(root.get(), LOCK_SH) != 0) return image;
  // Read under the lock, so it also tells that no cleaning came between.
  const auto variables = sys::read_file(entry / "environment", SIZE_MAX, sys::Links::follow);
  if (!variables) return image;
  for (const std::string_view variable : sys::split(*variables, '\0')) {
    if (const std::size_t sign = variable.find('='); sign != variable.npos && sign > 0)
      image.environment[std::string(variable.substr(0, sign))] = variable.substr(sign + 1);
  }
  image.path = entry / "root";
  image.root = std::move(root);
  return image;
}

Descriptor Cache::take_turn() const {
  sys::make_private_directories(directory_);
  Descriptor lock = sys::open_at(AT_FDCWD, directory_, O_RDONLY, sys::Links::follow);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    sys::say("waiting for another devbox that is fetching an image");
    sys::checked(::flock(lock.get(), LOCK_EX), "cannot lock " + directory_.native());
  }
  sys::remove_tree(scratch_);
  return lock;
}

void Cache::fetch(const std::string& reference, std::span<const Path> writable,
                  const Network& network) const {
  struct stat status{};
  const Descriptor archive = open_archive(reference, status);
  sys::make_private_directories(scratch_);
  if (archive) {
    unpack({&archive, 1}, scratch_ / "parts");
  } else {
    download(reference, scratch_ / "parts", writable, network);
  }
  const Manifest manifest = read_manifest(scratch_ / "parts");
  if (!sys::is_present(directory_ / manifest.digest)) {
    unpack(manifest.layers, scratch_ / "image/root");
    std::string variables;
    for (const std::string& variable : manifest.environment) variables += variable + '\0';
    sys::replace_file(scratch_ / "image/environment", variables, 0600, sys::Links::follow);
    ::syncfs(sys::open_at(AT_FDCWD, scratch_, O_RDONLY, sys::Links::follow).get());
    std::filesystem::rename(scratch_ / "image", directory_ / manifest.digest);
  }
  std::filesystem::create_symlink(manifest.digest, scratch_ / "link");
  std::filesystem::rename(scratch_ / "link", directory_ / link_name(reference, status));
}

Image Cache::get(const std::string& reference, std::span<const Path> writable,
                 const Network& network) const {
  if (Image image = find(reference); image.root) return image;
  const Descriptor turn = take_turn();
  if (Image image = find(reference); image.root) return image;
  sys::say(fmt::format("{} the image {}", reference.starts_with('/') ? "unpacking" : "fetching",
                       reference));
  try {
    fetch(reference, writable, network);
  } catch (const sys::Error& error) {
    sys::remove_tree(scratch_);
    throw sys::Error(fmt::format("cannot use the image {}: {}", reference, error.what()),
                     error.remedy());
  }
  sys::remove_tree(scratch_);
  Image image = find(reference);
  if (!image.root) throw sys::Error(reference + " changed while it was read", "try again");
  return image;
}

void Cache::clean() const {
  const Descriptor turn = take_turn();
  for (const Path& entry : sys::children_of(directory_)) {
    const Descriptor root = sys::open_at(AT_FDCWD, entry / "root", O_RDONLY, sys::Links::refuse);
    if (root && ::flock(root.get(), LOCK_EX | LOCK_NB) != 0) continue;
    // Half an image must never be found.
    std::filesystem::rename(entry, scratch_);
    sys::remove_tree(scratch_);
  }
}

}  // namespace devbox::sandbox::image
