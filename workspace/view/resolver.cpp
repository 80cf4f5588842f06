#include "workspace/view/resolver.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace::view {
namespace {

using namespace std::chrono_literals;
using Source = Version::Source;

/// The host's changes are announced, so the kernel may keep what it is told.
constexpr std::uint64_t cached_seconds = 24 * 3600;
/// No event comes for a change through a name in a directory that is not watched.
constexpr std::uint64_t cached_seconds_with_other_names = 1;

/// How long a file that the host has just made is out of reach beside a secret or guarded one. A
/// draft is renamed within milliseconds, unless its writer is held up.
constexpr std::chrono::nanoseconds wait_for_any_name = 100ms;
constexpr std::chrono::nanoseconds wait_for_draft_name = 10s;

std::chrono::nanoseconds time_of(const statx_timestamp& time) {
  return since_epoch({time.tv_sec, time.tv_nsec});
}

std::uint64_t hash(std::string_view text) { return std::hash<std::string_view>()(text); }

/// Whether `node` can go on to stand for the file that has replaced its own.
bool can_rebind(Nodes& nodes, const Node& node) {
  return S_ISREG(node.type) && !node.open && nodes.other_name(node) == nullptr;
}

}  // namespace

Resolver::Resolver(Gate& gate, Nodes& nodes, std::chrono::nanoseconds launch)
    : gate_(gate), nodes_(nodes), launch_(launch) {
  struct statx status{};
  if (look(AT_FDCWD, gate.plan().locations.project.c_str(), status)) device_ = device_of(status);
}

std::uint64_t Resolver::digest(const struct statx& status) {
  const std::array<std::int64_t, 4> parts{
      time_of(status.stx_mtime).count(), time_of(status.stx_ctime).count(),
      static_cast<std::int64_t>(status.stx_size), static_cast<std::int64_t>(status.stx_ino)};
  return hash(bytes_of(parts)) | 1;
}

void Resolver::check(Entry& entry) {
  entry.checked = true;
  entry.file.reset();
  const Node* node = Nodes::child(*entry.parent, entry.name);
  if (node != nullptr && node->open && node->open->draft) {
    entry.version = {Source::changed, S_IFREG};
    entry.type = S_IFREG;
    entry.key = node->key;
    return;
  }
  const Version& version = entry.version = gate_.show(entry.path(), entry.place);
  if (version.exists() && !S_ISDIR(version.mode)) entry.directory->has_checked = true;
  if (version.source == Source::host && version.exists()) return;
  entry.type = version.mode & S_IFMT;
  entry.key = version.text ? hash(entry.path().native()) ^ hash(*version.text) ^ version.mode : 0;
}

Entry Resolver::find(Node& parent, std::string_view name, int flags) {
  Directory& directory = nodes_.enter(parent);
  Entry entry{&parent, &directory, name, gate_.rules().step(directory.place, directory.path, name)};
  const bool held = gate_.held().has_any_in(directory.path) && gate_.held().find(entry.path());
  // git is about to add files, and the lines that keep masked ones out need a place to be shown.
  if (directory.place.git_directory && name == "index.lock" && directory.place.writable &&
      !gate_.secrets().concealed().empty())
    ::mkdirat(entry.base(), "info", 0755);
  int error = 0;
  if (flags >= 0 && entry.place.is_ordinary() && !held) {
    if ((flags & O_ACCMODE) != O_RDONLY && !entry.place.writable) fail(EROFS);
    entry.file.reset(::openat(entry.base(), c_string(name),
                              flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    error = entry.file ? 0 : errno;
  }
  if (entry.file ? look(entry.file.get(), "", entry.status)
                 : look(entry.base(), c_string(name), entry.status)) {
    entry.type = entry.status.stx_mode & S_IFMT;
    entry.key = key_of(entry.status);
  } else if (errno != ENOENT) {
    fail(errno);
  }
  if (S_ISREG(entry.type) && gate_.secrets().may_know(entry.status.stx_ino))
    gate_.secrets().refine(entry.place, identity_of(entry.status));
  if (held || entry.place.unlisted || (!entry.place.is_ordinary() && !S_ISDIR(entry.type))) {
    check(entry);
  } else if (error != 0 && S_ISREG(entry.type)) {
    // It may have come in between.
    if (error == ENOENT) throw Postponed{std::chrono::steady_clock::now()};
    fail(error);
  }
  return entry;
}

Entry Resolver::current(Node& node, int flags) {
  if (node.parent == nullptr) fail(node.removed ? ENOENT : ESTALE);
  Entry entry = find(*node.parent, node.name, flags);
  if (entry.key == node.key && entry.type == node.type) return entry;
  if (entry.directory->overlaid) {
    if (entry.type != node.type) fail(ENOENT);
    if (!node.open) nodes_.rebind(node, entry.key);
    return entry;
  }
  if (entry.type == node.type && can_rebind(nodes_, node)) {
    nodes_.rebind(node, entry.key);
    return entry;
  }
  nodes_.detach(node);
  fail(ESTALE);
}

Node& Resolver::node_for(Entry& entry) {
  Node* node = Nodes::child(*entry.parent, entry.name);
  if (node != nullptr && node->type == entry.type) {
    if (node->key != entry.key && can_rebind(nodes_, *node)) nodes_.rebind(*node, entry.key);
    if (node->key == entry.key || entry.directory->overlaid) return *node;
  }
  node = S_ISDIR(entry.type) ? nodes_.moved_directory(entry.key) : nullptr;
  if (node == nullptr) node = &nodes_.make(entry.type, entry.key);
  nodes_.attach(*node, *entry.parent, entry.name);
  if (node->is_directory() && node->directory->watch.empty()) {
    nodes_.watch(*node, device_of(entry.status));
    // It may have changed before the watch began.
    if (node->directory->descriptor) look(node->directory->descriptor.get(), "", entry.status);
  }
  return *node;
}

fuse_entry_out Resolver::introduce(Entry& entry) {
  const bool varies =
      entry.place.unlisted || (entry.place.in_git && !entry.exists() && entry.name == "info") ||
      entry.version.source != Source::host || entry.place.guard == Guard::git_exclude ||
      entry.place.guard == Guard::git_attributes ||
      (entry.checked && entry.exists() && !S_ISDIR(entry.type));
  const bool cached =
      entry.directory->overlaid ? entry.exists() : entry.directory->watched && !varies;
  const std::uint64_t seconds = cached ? cached_seconds : 0;
  if (!entry.exists()) return {.entry_valid = seconds};
  Node& node = node_for(entry);
  const fuse_attr_out told = node.open && (node.open->draft || node.key != entry.key)
                                 ? attributes(node)
                                 : attributes(node, entry);
  ++node.lookups;
  return {
      .nodeid = node.id, .entry_valid = seconds, .attr_valid = told.attr_valid, .attr = told.attr};
}

fuse_attr Resolver::convert(const struct statx& status) const {
  const dev_t device = device_of(status);
  // Only the user's own ids exist inside, and the kernel changes no file whose owner does not.
  return {
      .ino = device == device_ ? status.stx_ino : status.stx_ino ^ (std::uint64_t{device} << 40),
      .size = status.stx_size,
      .blocks = status.stx_blocks,
      .atime = static_cast<std::uint64_t>(status.stx_atime.tv_sec),
      .mtime = static_cast<std::uint64_t>(status.stx_mtime.tv_sec),
      .ctime = static_cast<std::uint64_t>(status.stx_ctime.tv_sec),
      .atimensec = status.stx_atime.tv_nsec,
      .mtimensec = status.stx_mtime.tv_nsec,
      .ctimensec = status.stx_ctime.tv_nsec,
      .mode = status.stx_mode,
      .nlink = status.stx_nlink,
      .blksize = status.stx_blksize};
}

fuse_attr_out Resolver::tell(Node& node, fuse_attr attributes, bool cacheable) {
  // virtiofsd takes two files with one number for the same, and the host gives a number out again
  // once its file is gone. The lower half stays the host's, since git keeps that in its index.
  if (gate_.plan().for_vm)
    attributes.ino =
        (node.number != 0 ? node.number : node.id) << 32 | (attributes.ino & UINT32_MAX);
  node.has_other_names = S_ISREG(attributes.mode) && attributes.nlink > 1;
  // A writer that seeks to the end must find the true one, and a lock must show what came before.
  if (node.open && (node.open->writers > 0 || node.open->locked)) cacheable = false;
  if (node.is_directory() && node.directory->given_away) cacheable = false;
  node.attributes_cached = cacheable && nodes_.is_watched(node);
  const std::uint64_t seconds =
      node.has_other_names ? cached_seconds_with_other_names : cached_seconds;
  return {.attr_valid = node.attributes_cached ? seconds : 0, .attr = attributes};
}

fuse_attr_out Resolver::attributes(Node& node, const struct statx& status) {
  fuse_attr shown = convert(status);
  // The kernel drops its pages when the time or the size differs, and a write may change neither.
  const std::uint64_t before = std::exchange(node.told, digest(status));
  const bool unseen = node.stale_pages && node.open && before == node.told;
  node.stale_pages = false;
  if (unseen) shown.mtimensec ^= 1;
  return tell(node, shown, !unseen);
}

fuse_attr_out Resolver::attributes(Node& node, const Entry& entry) {
  // A write through the gate or an overlay changes one name alone.
  if (entry.checked || entry.directory->overlaid) {
    nodes_.unshare_number(node);
  } else if (gate_.plan().for_vm && S_ISREG(entry.type)) {
    nodes_.share_number(node);
  }
  if (!entry.checked || S_ISDIR(entry.type)) return attributes(node, entry.status);
  const Version& version = entry.version;
  fuse_attr shown = convert(entry.status);
  if (version.text) {
    shown.size = version.text->size();
    shown.blocks = (shown.size + S_BLKSIZE - 1) / S_BLKSIZE;
  }
  if (version.source == Source::changed || version.source == Source::stand_in) {
    // git keeps these in its index, and the host's git must not take the real file for this one.
    const timespec time =
        as_timespec(version.modified - (version.source == Source::stand_in ? 1s : 0s));
    shown.ino = hash(entry.path().native()) >> 33;
    shown.mode = version.mode;
    shown.nlink = 1;
    shown.blksize = 4096;
    shown.atime = shown.mtime = shown.ctime = time.tv_sec;
    shown.atimensec = shown.mtimensec = shown.ctimensec = time.tv_nsec;
  }
  return tell(node, shown, false);
}

fuse_attr_out Resolver::attributes(Node& node) {
  struct statx status{};
  if (nodes_.is_top(node)) return {.attr = {.ino = 1, .mode = S_IFDIR | 0500, .nlink = 2}};
  if (node.open && node.open->draft) {
    if (!look(node.open->draft->file.get(), "", status)) fail(errno);
    fuse_attr shown = convert(status);
    shown.ino = hash(node.open->draft->path.native()) >> 33;
    shown.nlink = node.removed ? 0 : 1;
    return tell(node, shown, false);
  }
  if (node.open) {
    const Handle& handle = *node.open->handles.front();
    if (handle.attributes) return tell(node, *handle.attributes, false);
    if (!look(handle.file.get(), "", status)) fail(errno);
    return attributes(node, status);
  }
  if (node.removed) return {.attr = {.ino = node.id, .mode = node.type | 0700}};
  if (!node.is_directory()) return attributes(node, current(node));
  if (!look(nodes_.open(node).descriptor.get(), "", status)) fail(errno);
  return attributes(node, status);
}

bool Resolver::holds_secret(Node* node, int file, const struct statx& status,
                            const sys::Path& directory, std::string_view head) {
  const bool is_template = node != nullptr && Names::builtin().is_template(node->name);
  const bool is_new = time_of(status.stx_btime) > launch_ && !is_template;
  if (node != nullptr) node->host_wrote = false;
  if (status.stx_size > (is_new ? config::limits::stand_in_bytes : Secrets::key_bytes))
    return false;
  std::array<char, 4096> start;
  const ssize_t size = std::max<ssize_t>(::pread(file, start.data(), start.size(), 0), 0);
  const auto recognise = [&](std::string_view text) {
    if (is_private_key(text)) return Secret::opaque;
    return is_template ? Secret::none : gate_.secrets().recognise(directory, text, is_new);
  };
  Secret format = recognise({start.data(), static_cast<std::size_t>(size)});
  if (format == Secret::none && !head.empty()) format = recognise(head.substr(0, start.size()));
  if (format != Secret::none) gate_.secrets().adopt(identity_of(status), format);
  return format != Secret::none;
}

void Resolver::screen(Entry& entry) {
  if (entry.checked || !S_ISREG(entry.type) || entry.place.dependency ||
      (entry.place.refs && git::key_of_loose(entry.name))) {
    return;
  }
  Node* node = Nodes::child(*entry.parent, entry.name);
  if (node != nullptr && node->key != entry.key) node = nullptr;
  if (node != nullptr && node->made_here) return;

  if (entry.directory->has_checked && !entry.place.in_git) {
    const auto born = time_of(entry.status.stx_btime);
    const auto age = time_now() - born;
    const auto wait = age < 0s || age > wait_for_draft_name                ? 0s
                      : Names::builtin().is_draft(std::string(entry.name)) ? wait_for_draft_name
                      : born > launch_                                     ? wait_for_any_name
                                                                           : 0s;
    if (age >= 0s && age < wait) throw Postponed{std::chrono::steady_clock::now() + (wait - age)};
  }

  if (entry.place.revealed || entry.status.stx_size == 0 ||
      (node != nullptr && node->looked_into && !node->host_wrote &&
       node->told == digest(entry.status))) {
    return;
  }
  sys::Descriptor own;
  if (!entry.file || (::fcntl(entry.file.get(), F_GETFL) & O_ACCMODE) == O_WRONLY)
    own.reset(::openat(entry.base(), c_string(entry.name),
                       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!entry.file && !own && errno != EACCES && errno != ENOENT) fail(errno);
  if (node != nullptr) node->looked_into = true;
  if (!holds_secret(node, (own ? own : entry.file).get(), entry.status, entry.directory->path))
    return;
  gate_.secrets().refine(entry.place, identity_of(entry.status));
  check(entry);
  if (node != nullptr && !node->open) nodes_.rebind(*node, entry.key);
}

}  // namespace devbox::workspace::view
