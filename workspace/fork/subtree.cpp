#include "workspace/fork/subtree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <memory>

#include "sys/error.hpp"

namespace devbox::workspace::fork {
namespace {

/// Whether errno says that the path leads to nothing, or to something else than was asked for.
bool is_absent() { return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; }

std::int64_t nanoseconds(const timespec& time) {
  // The sandbox chooses its files' times, so the product may wrap.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

/// Sets errno if there is none.
Node node_at(int directory, const char* name) {
  struct stat status{};
  if (::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0) return {};
  return {status.st_mode,
          status.st_ino,
          static_cast<std::uint64_t>(status.st_size),
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim),
          S_ISCHR(status.st_mode) && status.st_rdev == 0};
}

[[noreturn]] void fail(const sys::Path& path) {
  if (errno != ENAMETOOLONG) sys::throw_errno("cannot read " + path.native());
  throw sys::Error(fmt::format("{:.200}... is longer than {} bytes", path.native(), PATH_MAX - 1),
                   "shorten or remove it in a run of the fork");
}

}  // namespace

std::string Node::stamp() const {
  if (is_directory()) return fmt::format("{:o}", mode);
  return fmt::format("{:o} {} {} {} {}", mode, inode, size, modified, changed);
}

Subtree::Subtree(sys::Path root)
    : root_(std::move(root)),
      directory_(sys::open_at(AT_FDCWD, root_, O_PATH | O_DIRECTORY, sys::Links::refuse)) {
  if (!directory_ && errno != ENOENT) fail(root_);
}

sys::Descriptor Subtree::open(const std::string& path, int flags) const {
  errno = ENOENT;
  if (!directory_) return {};
  return sys::open_at(directory_.get(), path.empty() ? "." : path, flags, sys::Links::refuse);
}

sys::Descriptor Subtree::open_file(const std::string& path) const {
  sys::Descriptor file = open(path, O_RDONLY);
  if (!file) fail(name(path));
  if (!node_at(file.get(), "").is_file()) {
    throw sys::Error(name(path).native() + " changed while it was being read", "try again");
  }
  return file;
}

sys::Descriptor Subtree::open_parent(const std::string& path) const {
  const std::string parent = parent_of(path);
  sys::Descriptor directory = open(parent, O_PATH | O_DIRECTORY);
  if (!directory) fail(name(parent));
  return directory;
}

Node Subtree::at(const std::string& path) const {
  const sys::Descriptor found = open(path, O_PATH | O_NOFOLLOW);
  if (!found && !is_absent()) fail(name(path));
  return found ? node_at(found.get(), "") : Node();
}

Listing Subtree::list(const std::string& path) const {
  sys::Descriptor directory = open(path, O_RDONLY | O_DIRECTORY);
  if (!directory && is_absent()) return {};
  if (!directory) fail(name(path));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(directory.release()), ::closedir);
  if (!stream) fail(name(path));
  Listing listing;
  for (errno = 0; const dirent* entry = ::readdir(stream.get()); errno = 0) {
    const std::string_view leaf = entry->d_name;
    if (leaf == "." || leaf == ".." || leaf == draft_name) continue;
    const Node node = node_at(::dirfd(stream.get()), entry->d_name);
    if (!node && !is_absent()) fail(name(path) / leaf);
    if (node) listing.emplace(leaf, node);
  }
  if (errno != 0 && !is_absent()) fail(name(path));
  return listing;
}

std::optional<std::string> Subtree::content(const std::string& path, const Node& node,
                                            std::size_t limit) const {
  if (node.size > limit) return std::nullopt;
  if (node.is_file()) {
    auto bytes = sys::read_all(open_file(path).get(), limit);
    if (!bytes && errno != EFBIG) fail(name(path));
    return bytes;
  }
  if (!node.is_link()) return std::nullopt;
  std::string text(PATH_MAX, '\0');
  const ssize_t size =
      ::readlinkat(open_parent(path).get(), leaf_of(path).c_str(), text.data(), text.size());
  if (size < 0) fail(name(path));
  text.resize(static_cast<std::size_t>(size));
  return text;
}

bool Subtree::is_opaque(const std::string& path) const {
  const sys::Descriptor directory = open(path, O_RDONLY | O_DIRECTORY);
  if (!directory && !is_absent()) fail(name(path));
  char value = 0;
  return ::fgetxattr(directory.get(), "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

std::string join(const std::string& directory, const std::string& name) {
  return directory.empty() ? name : directory + '/' + name;
}

std::string parent_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

std::string leaf_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_within(const std::string& inner, const std::string& outer) {
  return outer.empty() ||
         (inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/'));
}

void make_directories_like(const Subtree& model, const sys::Path& root,
                           const std::string& directory) {
  if (directory.empty()) return sys::make_private_directories(root);
  const sys::Path path = root / directory;
  if (::access(path.c_str(), F_OK) == 0) return;
  make_directories_like(model, root, parent_of(directory));
  const Node node = model.at(directory);
  if (::mkdir(path.c_str(), 0700) < 0 ||
      (node.is_directory() && ::chmod(path.c_str(), node.permissions()) < 0))
    sys::throw_errno("cannot create " + path.native());
}

void write_new_file(const sys::Path& path, std::string_view content, mode_t mode) {
  const sys::Descriptor file =
      sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, sys::Links::refuse, 0600);
  if (!file || !sys::write_all(file.get(), content) || ::fchmod(file.get(), mode) < 0)
    sys::throw_errno("cannot write " + path.native());
}

}  // namespace devbox::workspace::fork
