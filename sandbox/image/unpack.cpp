#include "sandbox/image/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <unordered_set>

#include "config/limits.hpp"
#include "sandbox/allow_lists.hpp"
#include "sandbox/landlock.hpp"
#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/library.hpp"
#include "sys/tree.hpp"
#include "workspace/gate/listing.hpp"

namespace devbox::sandbox::image {
namespace {

using sys::Descriptor;
using sys::Path;
namespace limits = config::limits;

constexpr std::string_view whiteout = ".wh.";
constexpr std::string_view opaque_whiteout = ".wh..wh..opq";

/// Below the root, whatever it says, and without a final slash.
Path clean_name(const char* written) {
  if (written == nullptr || std::strlen(written) >= PATH_MAX)
    throw sys::Error("a file's name is missing or too long");
  const Path path = Path(std::string("/") + written).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

class Unpacker {
 public:
  explicit Unpacker(int root) : root_(root) {}

  void add_layer(int file) {
    fresh_.clear();
    const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
    reader_ = reader.get();
    archive_read_support_filter_gzip(reader_);
    archive_read_support_filter_zstd(reader_);
    archive_read_support_format_tar(reader_);
    archive_read_support_format_empty(reader_);
    ::lseek(file, 0, SEEK_SET);
    check(archive_read_open_fd(reader_, file, 1 << 20));
    for (archive_entry* entry = nullptr;
         check(archive_read_next_header(reader_, &entry)) != ARCHIVE_EOF;) {
      add(entry);
    }
  }

 private:
  /// A warning is about a name that is not in the locale's encoding, which passes as it is.
  int check(int status) const {
    if (status >= ARCHIVE_OK || status == ARCHIVE_WARN) return status;
    const char* cause = archive_error_string(reader_);
    throw sys::Error(cause != nullptr ? cause : "it is damaged");
  }

  void count(std::uint64_t bytes) {
    if (++files_ > limits::image_files || bytes > limits::image_bytes - bytes_) {
      throw sys::Error(fmt::format("it has more than {} files or {} GiB", limits::image_files,
                                   limits::image_bytes >> 30));
    }
    bytes_ += bytes;
  }

  Descriptor open_directory(const Path& path) const {
    return sys::open_in_root(root_, path, O_RDONLY | O_DIRECTORY);
  }

  Descriptor make_directories(const Path& path) {
    Descriptor directory = open_directory(path);
    if (!directory && errno == ENOENT) {
      count(0);
      ::mkdirat(make_directories(path.parent_path()).get(), path.filename().c_str(), 0755);
      directory = open_directory(path);
    }
    if (!directory) sys::throw_errno("cannot make " + path.native());
    return directory;
  }

  /// A whiteout hides only what earlier layers made, wherever it stands in its own.
  void remove_earlier(const Path& path) {
    const Descriptor parent = open_directory(path.parent_path());
    if (!parent) return;
    if (!fresh_.contains(hash_value(path))) return sys::remove_tree(parent.get(), path.filename());
    if (sys::open_at(parent.get(), path.filename(), O_DIRECTORY, sys::Links::refuse))
      remove_earlier_below(path);
  }

  void remove_earlier_below(const Path& path) {
    std::vector<Path> children;
    if (const Descriptor directory = open_directory(path)) {
      workspace::for_each_entry(directory.get(), [&](const workspace::DirectoryEntry& entry) {
        if (entry.name != "." && entry.name != "..") children.push_back(path / entry.name);
      });
    }
    for (const Path& child : children) remove_earlier(child);
  }

  void add(archive_entry* entry) {
    const Path path = clean_name(archive_entry_pathname(entry));
    const std::string name = path.filename();
    count(static_cast<std::uint64_t>(archive_entry_size(entry)));
    for (Path above = path; above != "/" && fresh_.insert(hash_value(above)).second;)
      above = above.parent_path();
    if (name == opaque_whiteout) return remove_earlier_below(path.parent_path());
    if (name.starts_with(whiteout)) {
      const std::string hidden = name.substr(whiteout.size());
      if (hidden.empty() || hidden == "." || hidden == "..")
        throw sys::Error(path.native() + " hides no file");
      return remove_earlier(path.parent_path() / hidden);
    }
    if (name.empty()) return;
    const Descriptor parent = make_directories(path.parent_path());
    if (archive_entry_filetype(entry) == AE_IFDIR &&
        sys::open_at(parent.get(), name, O_DIRECTORY, sys::Links::refuse)) {
      return;
    }
    sys::remove_tree(parent.get(), name);
    sys::checked(make(entry, parent.get(), name.c_str()), "cannot make " + path.native());
  }

  int make(archive_entry* entry, int parent, const char* name) {
    if (const char* other = archive_entry_hardlink(entry)) {
      const Path first = clean_name(other);
      return ::linkat(open_directory(first.parent_path()).get(), first.filename().c_str(), parent,
                      name, 0);
    }
    const auto type = archive_entry_filetype(entry);
    if (type == AE_IFDIR) return ::mkdirat(parent, name, 0755);
    if (type == AE_IFLNK) return ::symlinkat(archive_entry_symlink(entry), parent, name);
    if (type != AE_IFREG) return 0;
    const mode_t mode = (archive_entry_perm(entry) & 0111) != 0 ? 0755 : 0644;
    const Descriptor file =
        sys::open_at(parent, name, O_WRONLY | O_CREAT | O_EXCL, sys::Links::refuse, mode);
    if (!file) return -1;
    check(archive_read_data_into_fd(reader_, file.get()));
    // Python checks its compiled files against these.
    const timespec time{archive_entry_mtime(entry), 0};
    return ::futimens(file.get(), std::array{time, time}.data());
  }

  const sys::Library library_{"libarchive.so.13", "libarchive"};
  DEVBOX_FUNCTION(library_, archive_read_new);
  DEVBOX_FUNCTION(library_, archive_read_free);
  DEVBOX_FUNCTION(library_, archive_read_support_filter_gzip);
  DEVBOX_FUNCTION(library_, archive_read_support_filter_zstd);
  DEVBOX_FUNCTION(library_, archive_read_support_format_tar);
  DEVBOX_FUNCTION(library_, archive_read_support_format_empty);
  DEVBOX_FUNCTION(library_, archive_read_open_fd);
  DEVBOX_FUNCTION(library_, archive_read_next_header);
  DEVBOX_FUNCTION(library_, archive_read_data_into_fd);
  DEVBOX_FUNCTION(library_, archive_error_string);
  DEVBOX_FUNCTION(library_, archive_entry_pathname);
  DEVBOX_FUNCTION(library_, archive_entry_hardlink);
  DEVBOX_FUNCTION(library_, archive_entry_symlink);
  DEVBOX_FUNCTION(library_, archive_entry_filetype);
  DEVBOX_FUNCTION(library_, archive_entry_perm);
  DEVBOX_FUNCTION(library_, archive_entry_size);
  DEVBOX_FUNCTION(library_, archive_entry_mtime);

  int root_;
  archive* reader_ = nullptr;
  std::unordered_set<std::size_t> fresh_;  ///< Hashes of this layer's names, and all above them.
  std::size_t files_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

void unpack(std::span<const Descriptor> layers, const Path& root) {
  sys::make_private_directories(root);
  sys::ForkOptions options{"devbox-unpack", "the unpacking of the image"};
  for (const Descriptor& layer : layers) options.keep.push_back(layer.get());
  sys::ForkedChild(options, [&] {
    const Descriptor directory = sys::open_at(AT_FDCWD, root, O_DIRECTORY, sys::Links::follow);
    Unpacker unpacker(directory.get());
    ::umask(022);
    keep_only_trees({}, {}, directory);
    keep_only_file_calls();
    for (const Descriptor& layer : layers) unpacker.add_layer(layer.get());
  }).join();
}

}  // namespace devbox::sandbox::image
