#include "workspace/view/attributes.hpp"

#include <linux/limits.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::workspace::view {
namespace {

bool has(const fuse_setattr_in& change, std::uint32_t fields) {
  return (change.valid & fields) != 0;
}

std::array<timespec, 2> times_of(const fuse_setattr_in& change) {
  const auto time = [&](std::uint32_t field, std::uint32_t now, std::uint64_t seconds, long rest) {
    return has(change, now)     ? timespec{0, UTIME_NOW}
           : has(change, field) ? timespec{static_cast<time_t>(seconds), rest}
                                : timespec{0, UTIME_OMIT};
  };
  return {time(FATTR_ATIME, FATTR_ATIME_NOW, change.atime, change.atimensec),
          time(FATTR_MTIME, FATTR_MTIME_NOW, change.mtime, change.mtimensec)};
}

std::uint64_t first_changed_byte(const fuse_setattr_in& change) {
  return has(change, FATTR_SIZE) ? change.size : undo::Recorder::no_content;
}

/// A change of owner does nothing: every file stays the user's.
void apply(int file, bool is_open, const fuse_setattr_in& change) {
  const std::string path = is_open ? "" : descriptor_path(file);
  const auto size = static_cast<off_t>(change.size);
  const mode_t mode = change.mode & ALLPERMS;
  if (has(change, FATTR_SIZE))
    must(is_open ? ::ftruncate(file, size) : ::truncate(path.c_str(), size));
  if (has(change, FATTR_MODE)) must(is_open ? ::fchmod(file, mode) : ::chmod(path.c_str(), mode));
  if (!has(change, FATTR_ATIME | FATTR_MTIME)) return;
  const auto times = times_of(change);
  must(is_open ? ::futimens(file, times.data())
               : ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0));
}

}  // namespace

Attributes::Target Attributes::reach(Node& node, bool to_change) {
  if (node.is_directory()) {
    const Directory& directory = nodes_.open(node);
    if (to_change && !directory.place.writable) fail(EROFS);
    return {directory.descriptor.get()};
  }
  if (node.open && node.removed) {
    Handle& handle = *node.open->handles.front();
    // With another name left, the file is that name's to change.
    struct statx status{};
    if (to_change && handle.on_host &&
        (!look(handle.file.get(), "", status) || status.stx_nlink > 0))
      fail(ESTALE);
    return {handle.file.get()};
  }
  Entry entry = resolver_.current(node);
  if (to_change && !entry.place.writable) fail(EROFS);
  if (to_change && entry.place.refs) gate_.history().remember_objects(entry.path());
  if (to_change) resolver_.screen(entry);
  if (entry.checked) return {.entry = std::move(entry)};
  sys::Descriptor own(
      must(::openat(entry.base(), c_string(entry.name), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
  struct statx status{};
  if (!look(own.get(), "", status) || key_of(status) != entry.key)
    throw Postponed{std::chrono::steady_clock::now()};
  return {own.get(), std::move(own)};
}

void Attributes::set_checked(const Entry& entry, const fuse_setattr_in& change) {
  const sys::Path path = entry.path();
  if (!has(change, FATTR_SIZE | FATTR_MODE) && gate_.held().find(path) == nullptr) {
    // New times harm nothing, and make asks for them. A stand-in's are not the file's.
    const auto times = times_of(change);
    if (entry.version.source == Version::Source::host ||
        entry.version.source == Version::Source::copy)
      must(::utimensat(entry.base(), c_string(entry.name), times.data(), AT_SYMLINK_NOFOLLOW));
    return;
  }
  gate_.check_writable(path, entry.place);
  Snapshot wanted = entry.version.snapshot(path);
  if (!wanted.whole ||
      (has(change, FATTR_SIZE) && change.size > config::limits::checked_file_bytes))
    fail(EFBIG);
  if (has(change, FATTR_SIZE)) wanted.content.resize(change.size);
  if (has(change, FATTR_MODE)) wanted.mode = (wanted.mode & S_IFMT) | (change.mode & ACCESSPERMS);
  if (has(change, FATTR_SIZE | FATTR_MTIME_NOW)) {
    wanted.modified = time_now();
  } else if (has(change, FATTR_MTIME)) {
    wanted.modified = since_epoch(times_of(change)[1]);
  }
  gate_.change(path, entry.place, std::move(wanted));
}

fuse_attr_out Attributes::set(Node& node, const fuse_setattr_in& change) {
  // The kernel has yet to forget a name that the host has given to another file.
  if (has(change, FATTR_SIZE) && !has(change, FATTR_FH) && !node.removed &&
      !nodes_.is_reachable(node)) {
    fail(ESTALE);
  }
  if (node.open && node.open->writers > 0) {
    Handle& writer = **std::ranges::find(node.open->handles, true, &Handle::writes);
    if (has(change, FATTR_SIZE)) Files::check_size(writer, change.size);
    apply(files_.prepare_change(writer, first_changed_byte(change)), true, change);
    return resolver_.attributes(node);
  }
  // git and agents would pass over hooks and settings that they cannot reach.
  if (node.is_directory() && has(change, FATTR_MODE) && (change.mode & S_IXUSR) == 0) {
    const Place& place = nodes_.locate(node).place;
    if (place.programs || place.patterns != 0) fail(EPERM);
  }
  const Target target = reach(node, true);
  if (target.entry) {
    set_checked(*target.entry, change);
    const Entry entry = resolver_.find(*node.parent, node.name);
    if (!node.open) nodes_.rebind(node, entry.key);
    return resolver_.attributes(node, entry);
  }
  if (has(change, FATTR_SIZE) && (git::is_index_name(node.name) || node.has_other_names))
    gate_.history().added().distrust(target.file);
  const auto act = [&] { apply(target.file, false, change); };
  if (S_ISREG(node.type) || has(change, FATTR_MODE)) {
    files_.alter(node, target.file, first_changed_byte(change), act);
  } else {
    act();
  }
  if (node.has_other_names) nodes_.expire_all(node.key);
  struct statx status{};
  if (!look(target.file, "", status)) fail(errno);
  return resolver_.attributes(node, status);
}

int Attributes::access(Node& node, int mask) {
  const auto result = [](int status) { return status < 0 ? errno : 0; };
  if (nodes_.is_top(node) || node.removed) return 0;
  if (node.is_directory()) {
    const Directory& directory = nodes_.open(node);
    if ((mask & W_OK) != 0 && !directory.place.writable) return EROFS;
    return result(::faccessat(directory.descriptor.get(), "", mask, AT_EMPTY_PATH));
  }
  if (node.open && node.open->draft)
    return result(::faccessat(node.open->draft->file.get(), "", mask, AT_EMPTY_PATH));
  const Entry entry = resolver_.current(node);
  if ((mask & W_OK) != 0 && !entry.place.writable) return EROFS;
  if (entry.version.text)
    return (static_cast<int>(entry.version.mode >> 6) & mask) == mask ? 0 : EACCES;
  return result(::faccessat(entry.base(), c_string(entry.name), mask, AT_SYMLINK_NOFOLLOW));
}

std::string Attributes::link_text(Node& node) {
  const Entry entry = resolver_.current(node);
  if (entry.version.text) return *entry.version.text;
  std::string text(PATH_MAX, '\0');
  text.resize(must(::readlinkat(entry.base(), c_string(entry.name), text.data(), text.size())));
  return text;
}

fuse_kstatfs Attributes::file_system(Node& node) {
  if (nodes_.is_top(node)) return {.namelen = NAME_MAX};
  // A file without a name lies where the project does, most likely.
  Node& place = !nodes_.is_reachable(node) ? *nodes_.at_path(gate_.plan().roots().front())
                : node.is_directory()      ? node
                                           : *node.parent;
  struct statfs status{};
  must(::fstatfs(nodes_.open(place).descriptor.get(), &status));
  return {status.f_blocks,
          status.f_bfree,
          status.f_bavail,
          status.f_files,
          status.f_ffree,
          static_cast<std::uint32_t>(status.f_bsize),
          static_cast<std::uint32_t>(status.f_namelen),
          static_cast<std::uint32_t>(status.f_frsize)};
}

std::optional<std::string> Attributes::get_extended(Node& node, std::string_view attribute) {
  auto none = attribute.empty() ? std::optional<std::string>("") : std::nullopt;
  if (nodes_.is_top(node) || S_ISLNK(node.type)) return none;
  const Target target = reach(node, false);
  if (target.entry) return none;
  const std::string path = descriptor_path(target.file);
  const std::unique_ptr<char[]> buffer(new char[XATTR_SIZE_MAX]);
  const ssize_t size = attribute.empty() ? ::listxattr(path.c_str(), buffer.get(), XATTR_LIST_MAX)
                                         : ::getxattr(path.c_str(), c_string(attribute),
                                                      buffer.get(), XATTR_SIZE_MAX);
  if (size < 0 && errno == ENODATA) return none;
  const std::string_view found(buffer.get(), static_cast<std::size_t>(must(size)));
  if (!attribute.empty()) return std::string(found);
  std::string names;
  for (const std::string_view name : sys::split(found, '\0')) {
    if (is_supported(name)) names.append(name) += '\0';
  }
  return names;
}

void Attributes::set_extended(Node& node, std::string_view attribute,
                              std::optional<std::string_view> value, int flags) {
  if (!is_supported(attribute) || S_ISLNK(node.type)) fail(EOPNOTSUPP);
  const Target target = reach(node, true);
  if (target.entry) fail(EOPNOTSUPP);
  const std::string path = descriptor_path(target.file);
  must(value ? ::setxattr(path.c_str(), c_string(attribute), value->data(), value->size(), flags)
             : ::removexattr(path.c_str(), c_string(attribute)));
}

}  // namespace devbox::workspace::view
