#include "workspace/view/files.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace::view {
namespace {

using sys::Descriptor;
using sys::Path;

/// A write through the host's mapping makes no event, and changes the file's time only if the page
/// has been written back since the last one.
constexpr std::chrono::minutes longest_write_back{1};

constexpr std::uint32_t most_sent_ahead = 64 << 10;

bool writes(int flags) { return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0; }

Descriptor duplicate(const Descriptor& file) {
  return Descriptor(must(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)));
}

void empty(int file) { must(::truncate(descriptor_path(file).c_str(), 0)); }

struct statx status_of(const Descriptor& file) {
  struct statx status{};
  if (!look(file.get(), "", status)) fail(errno);
  return status;
}

}  // namespace

Files::Files(Gate& gate, Nodes& nodes, Resolver& resolver, const Connection& connection,
             undo::Recorder& recorder, Activity& activity, std::function<void()> catch_up)
    : gate_(gate),
      nodes_(nodes),
      resolver_(resolver),
      connection_(connection),
      recorder_(recorder),
      activity_(activity),
      catch_up_(std::move(catch_up)),
      buffer_(new char[Connection::most_data]) {}

Handle& Files::at(std::uint64_t number) {
  const auto found = handles_.find(number);
  if (found == handles_.end()) fail(EBADF);
  return found->second;
}

GuestLocks::Claim Files::claim(const Descriptor& file, int flags) {
  return gate_.plan().for_vm ? guest_locks_.claim(duplicate(file), access_of(flags))
                             : GuestLocks::Claim();
}

fuse_open_out Files::add(Node& node, Descriptor file, int flags, bool on_host,
                         GuestLocks::Claim claim) {
  const int access = flags & O_ACCMODE;
  const bool may_be_index = on_host && access != O_RDONLY &&
                            (git::is_index_name(node.name) || status_of(file).stx_nlink > 1);
  if (may_be_index) gate_.history().added().distrust(file.get());
  Handle& handle =
      handles_
          .emplace(++last_number_, Handle{node, std::move(file), access != O_WRONLY,
                                          on_host ? access != O_RDONLY : writes(flags), on_host})
          .first->second;
  handle.verified = nodes_.epoch();
  if (!node.open) node.open = std::make_unique<OpenFile>();
  handle.claim = std::move(claim);
  node.open->handles.push_back(&handle);
  node.open->may_be_index |= may_be_index;
  if (handle.writes && node.open->writers++ == 0) nodes_.expire(node);

  // What is read and written past the kernel's cache is the host's at once. Where such a file
  // cannot be mapped, each read asks for the attributes instead, and they say if the cache is
  // stale.
  const bool mappable = access == O_RDWR && !connection_.maps_direct_files();
  const bool direct = !on_host || (handle.writes && (!mappable || (flags & O_APPEND) != 0));
  // A close matters only to a draft and to record locks, which those who fill a new file rarely
  // take.
  const bool fills = on_host && (flags & (O_TRUNC | O_EXCL)) != 0;
  handle.flushes = access == O_RDWR || (handle.writes && !fills) || node.open->locked;
  return {.fh = last_number_,
          .open_flags = (direct ? FOPEN_DIRECT_IO : 0U) | (handle.flushes ? 0U : FOPEN_NOFLUSH)};
}

fuse_open_out Files::adopt(Node& node, Descriptor file, int flags) {
  node.made_here = true;
  GuestLocks::Claim claimed = claim(file, flags);
  const fuse_open_out opened = add(node, std::move(file), flags, true, std::move(claimed));
  node.open->recorded_from = 0;
  return opened;
}

/// Its path is empty if it has none any more.
undo::Entry Files::entry_of(Node& node, int file) {
  undo::Entry entry{file, "", {}, {}};
  if (!look(file, "", entry.status)) fail(errno);
  if (nodes_.is_reachable(node)) {
    entry.path = node.is_directory() ? nodes_.locate(node).path
                                     : nodes_.locate(*node.parent).path + '/' + node.name;
  } else if (entry.status.stx_nlink > 0 && !node.removed) {
    std::error_code too_long;
    entry.path = std::filesystem::read_symlink(descriptor_path(file), too_long);
  }
  return entry;
}

void Files::stamp(Node& node, int file, bool closes) {
  struct statx status{};
  if (!look(file, "", status)) return;
  // In this order: if that was the host's write, it has been announced by now.
  catch_up_();
  recorder_.note_content(status, closes);
  if (closes) nodes_.end_recording(key_of(status));
  if (node.open) node.open->unstamped = false;
}

void Files::stamp_all() {
  if (!std::exchange(unstamped_, false)) return;
  for (auto& [number, handle] : handles_) {
    if (handle.on_host && handle.node.open->unstamped) stamp(handle.node, handle.file.get(), false);
  }
}

void Files::alter(Node& node, int file, std::uint64_t offset, const std::function<void()>& change) {
  recorder_.prepare_change(entry_of(node, file), offset);
  const auto close = [&] { stamp(node, file, !node.open || !node.open->recorded_from); };
  try {
    change();
  } catch (const std::system_error&) {
    close();
    throw;
  }
  close();
}

void Files::truncate(Node& node, int file) {
  alter(node, file, 0, [&] { empty(file); });
}

/// As through /proc/self/fd, for a file that may have no name any more.
fuse_open_out Files::reopen(Node& node, int flags) {
  Handle& other = *node.open->handles.front();
  if (writes(flags) && !node.open->draft &&
      (!other.on_host || status_of(other.file).stx_nlink > 0) && node.open->writers == 0) {
    fail(ESTALE);
  }
  if (node.open->draft) {
    if ((flags & O_TRUNC) != 0) empty(node.open->draft->file.get());
    return add(node, duplicate(node.open->draft->file), flags, false);
  }
  Descriptor file(
      must(::open(descriptor_path(other.file.get()).c_str(), access_of(flags) | O_CLOEXEC)));
  Handle trial{node, std::move(file), true, writes(flags), other.on_host};
  verify(trial);
  if (other.on_host) trial.claim = claim(trial.file, flags);
  if ((flags & O_TRUNC) != 0) truncate(node, trial.file.get());
  const fuse_open_out opened =
      add(node, std::move(trial.file), flags, other.on_host, std::move(trial.claim));
  at(opened.fh).attributes = other.attributes;
  return opened;
}

fuse_open_out Files::open(Node& node, int flags, pid_t thread) {
  // On ESTALE the kernel looks the path up again, once. If that leads here too, it has no name.
  const bool again = std::exchange(last_stale_, {node.id, thread}) == std::pair(node.id, thread);
  if (node.open && (node.removed || (again && !nodes_.is_reachable(node))))
    return reopen(node, flags);
  Entry entry = resolver_.current(node, access_of(flags));
  last_stale_ = {};
  resolver_.screen(entry);
  if (entry.key != node.key && entry.directory->overlaid && node.open) return reopen(node, flags);
  if (entry.key != node.key) {
    nodes_.detach(node);
    fail(ESTALE);
  }
  return open(node, entry, flags, thread);
}

fuse_open_out Files::open(Node& node, Entry& entry, int flags, pid_t thread) {
  if (writes(flags) && !entry.place.writable) fail(EROFS);
  if (entry.checked) return open_checked(node, entry, flags, thread);
  GuestLocks::Claim claimed = claim(entry.file, flags);
  if ((flags & O_TRUNC) != 0) {
    truncate(node, entry.file.get());
    nodes_.expire_all(node.key);
  }
  const std::uint64_t now = Resolver::digest(entry.status);
  if (node.told != now) nodes_.expire(node);
  // copy_file_range and sendfile stop at the size that the kernel last heard, and do not ask.
  if (node.stale_pages && (flags & O_TRUNC) == 0) connection_.grow(node.id, entry.status.stx_size);
  // A writer may map the file, and `MappedPages` must see each page that it does.
  const bool cached = node.content == now && entry.directory->watched && !writes(flags);
  fuse_open_out opened = add(node, std::move(entry.file), flags, true, std::move(claimed));
  // Without this flag the kernel drops the pages, but for direct I/O it never does.
  const bool at_rest =
      node.made_here ||
      time_now() - std::chrono::seconds(entry.status.stx_mtime.tv_sec) > longest_write_back;
  if ((opened.open_flags & FOPEN_DIRECT_IO) == 0) node.content = at_rest ? now : 0;
  if (cached || (!writes(flags) && send_ahead(node, opened.fh, entry.status.stx_size)))
    opened.open_flags |= FOPEN_KEEP_CACHE;
  return opened;
}

/// Spares a small file's first reader the request for its content.
bool Files::send_ahead(Node& node, std::uint64_t number, std::uint64_t size) try {
  if (size == 0 || size > most_sent_ahead || node.content == 0 || node.open->handles.size() > 1)
    return false;
  const std::string_view content = read({.fh = number, .size = most_sent_ahead + 1});
  if (content.size() != size || node.content == 0) return false;
  connection_.store(node.id, content);
  return true;
} catch (const std::system_error&) {
  return false;  // The read will fail in the same way.
}

Draft Files::make_draft(const Path& path, const Place& place, const Snapshot& content,
                        pid_t thread) {
  if (!content.whole) fail(EFBIG);
  Draft draft{sys::memory_file(content.content), path, gate_.base_of(path, place), thread};
  const std::array<timespec, 2> times{as_timespec(content.modified), as_timespec(content.modified)};
  must(::fchmod(draft.file.get(), content.mode & ACCESSPERMS));
  must(::futimens(draft.file.get(), times.data()));
  return draft;
}

fuse_open_out Files::open_checked(Node& node, Entry& entry, int flags, pid_t thread) {
  const Path path = entry.path();
  const Version& version = entry.version;
  nodes_.expire(node);
  node.content = 0;
  if (node.open && node.open->draft) {
    node.open->draft->changed |= (flags & O_TRUNC) != 0;
    return reopen(node, flags);
  }
  if (access_of(flags) != O_WRONLY && version.source == Version::Source::stand_in) {
    gate_.note_read(path, version);
    activity_.note(FileEvent::Action::read_stand_in, path.native());
  }
  if (!writes(flags)) {
    Descriptor file = version.text
                          ? sys::memory_file(*version.text)
                          : sys::open_at(entry.base(), entry.name, O_RDONLY, sys::Links::refuse);
    if (!file) fail(errno == ENOENT || errno == ELOOP ? ESTALE : errno);
    if (!version.text && key_of(status_of(file)) != entry.key)
      throw Postponed{std::chrono::steady_clock::now()};
    const fuse_attr attributes = resolver_.attributes(node, entry).attr;
    const fuse_open_out opened = add(node, std::move(file), flags, !version.text);
    if (version.text) at(opened.fh).attributes = attributes;
    return opened;
  }
  // One that is being made is writable whatever its mode.
  if ((version.mode & S_IWUSR) == 0 && (flags & O_CREAT) == 0) fail(EACCES);
  gate_.check_writable(path, entry.place);
  activity_.remember_caller();
  const bool truncates = (flags & O_TRUNC) != 0;
  Draft draft = make_draft(
      path, entry.place,
      truncates ? Snapshot{.mode = version.mode, .modified = time_now()} : version.snapshot(path),
      thread);
  draft.changed = truncates || (flags & O_CREAT) != 0;
  const fuse_open_out opened = add(node, duplicate(draft.file), flags, false);
  node.open->draft = std::move(draft);
  return opened;
}

void Files::check_class(Handle& handle) {
  const struct statx status = status_of(handle.file);
  Place place = Rules::neutral;
  if (status.stx_nlink > 0) {
    std::error_code too_long;
    const Path path = std::filesystem::read_symlink(descriptor_path(handle.file.get()), too_long);
    if (gate_.plan().grant_of(path) != nullptr) place = gate_.rules().classify(path);
  }
  gate_.secrets().refine(place, identity_of(status));
  if (place.secret != Secret::none || place.guard == Guard::git_config ||
      (handle.writes && (place.guard != Guard::none || !place.writable))) {
    fail(EACCES);
  }
}

void Files::verify(Handle& handle, std::string_view head) {
  if (!handle.on_host) return;
  Node& node = handle.node;
  const bool watched = nodes_.is_watched(node);
  if (handle.reads && (node.host_wrote || !watched) && !node.made_here &&
      nodes_.is_reachable(node)) {
    const Directory& directory = nodes_.locate(*node.parent);
    if (!directory.place.dependency && !directory.place.revealed)
      resolver_.holds_secret(&node, handle.file.get(), status_of(handle.file), directory.path,
                             head);
  }
  if (watched && handle.verified == nodes_.epoch()) return;
  check_class(handle);
  handle.verified = nodes_.epoch();
}

std::string_view Files::read(const fuse_read_in& request) {
  Handle& handle = at(request.fh);
  const std::size_t wanted = std::min<std::size_t>(request.size, Connection::most_data);
  const ssize_t size =
      must(::pread(handle.file.get(), buffer_.get(), wanted, static_cast<off_t>(request.offset)));
  const std::string_view data(buffer_.get(), static_cast<std::size_t>(size));
  if (!handle.on_host) return data;
  // In this order: whatever made these bytes a secret has been announced by now.
  catch_up_();
  verify(handle, request.offset == 0 ? data : "");
  OpenFile& open = *handle.node.open;
  if ((request.read_flags & FUSE_READ_LOCKOWNER) == 0 && open.may_be_mapped())
    open.mapped.note_cached(request.offset, wanted, data);
  return data;
}

int Files::prepare_change(Handle& handle, std::uint64_t offset) {
  if (!handle.writes) fail(EBADF);
  verify(handle);
  Node& node = handle.node;
  OpenFile& open = *node.open;
  if (open.draft) open.draft->changed = true;
  if (handle.on_host && (!open.recorded_from || offset < *open.recorded_from))
    open.recorded_from = recorder_.prepare_change(entry_of(node, handle.file.get()), offset);
  unstamped_ = open.unstamped = true;
  if (node.has_other_names) nodes_.expire_all(node.key);
  if (node.has_other_names || open.handles.size() > open.writers) nodes_.doubt_pages(node.key);
  node.content = 0;
  return handle.file.get();
}

void Files::check_size(const Handle& handle, std::uint64_t size) {
  if (!handle.on_host && size > config::limits::checked_file_bytes) fail(EFBIG);
}

std::size_t Files::write(const fuse_write_in& request, std::string_view data) {
  Handle& handle = at(request.fh);
  const bool appends =
      (request.flags & O_APPEND) != 0 && (request.write_flags & FUSE_WRITE_CACHE) == 0;
  const int file = prepare_change(handle, appends ? undo::Recorder::no_content : request.offset);
  check_size(handle, request.offset + data.size());
  MappedPages& mapped = handle.node.open->mapped;
  if ((request.write_flags & FUSE_WRITE_CACHE) != 0) {
    if (!mapped.write_back(file, request.offset, data)) fail(errno);
    return data.size();
  }
  // The kernel's idea of the file's end may be older than the host's last append.
  const int how = (appends ? RWF_APPEND : 0) | ((request.flags & O_DSYNC) != 0 ? RWF_DSYNC : 0);
  const iovec part{const_cast<char*>(data.data()), data.size()};
  const auto written = static_cast<std::size_t>(
      must(::pwritev2(file, &part, 1, static_cast<off_t>(request.offset), how)));
  // A direct write leaves a cached page as it is.
  if ((request.write_flags & FUSE_WRITE_LOCKOWNER) == 0 && handle.on_host)
    mapped.note_cached(request.offset, written, data);
  if (request.offset == 0)
    handle.began_as_key = data.starts_with("-----") || data.starts_with("PuTTY");
  return written;
}

Snapshot Files::snapshot(const Draft& draft) {
  const struct statx status = status_of(draft.file);
  Snapshot content{.mode = status.stx_mode,
                   .content = std::string(status.stx_size, '\0'),
                   .modified = since_epoch({status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec})};
  must(::pread(draft.file.get(), content.content.data(), content.content.size(), 0));
  return content;
}

void Files::put(Node& node) {
  Draft& draft = *node.open->draft;
  if (nodes_.is_reachable(node)) draft.path = Path(nodes_.locate(*node.parent).path) / node.name;
  if (draft.changed) gate_.put(draft.path, snapshot(draft), draft.base, draft.writer);
  draft.changed = false;
}

void Files::flush(Handle& handle, std::uint64_t owner) {
  Node& node = handle.node;
  locks_.drop_owner(node, owner);
  // This is the last moment at which the writer can hear that the disk is full.
  if (!node.open->draft || node.removed) return;
  put(node);
  gate_.save(node.open->draft->path);
}

/// A key that the sandbox makes under an ordinary name stays readable to it.
void Files::note_own_key(const Handle& handle) {
  Node& node = handle.node;
  if (!handle.began_as_key || !node.made_here || !nodes_.is_reachable(node)) return;
  const Directory& directory = nodes_.locate(*node.parent);
  if (directory.place.dependency) return;
  const Path path = Path(directory.path) / node.name;
  const Snapshot file = Snapshot::of(path, Secrets::key_bytes);
  catch_up_();
  if (node.made_here && is_private_key(file.content)) gate_.secrets().note_made(path, {}, file);
}

void Files::suspect_index(Node& node) {
  if (!node.open || node.open->writers == 0 || node.open->draft) return;
  gate_.history().added().distrust(node.open->handles.front()->file.get());
  node.open->may_be_index = true;
}

void Files::note_index(const Handle& handle) {
  const std::string own = descriptor_path(handle.file.get());
  const Descriptor file(must(::open(own.c_str(), O_RDONLY | O_CLOEXEC)));
  std::error_code too_long;
  gate_.history().note_index(std::filesystem::read_symlink(own, too_long), file.get());
}

void Files::release(std::uint64_t number) {
  auto closing = handles_.extract(number);
  if (!closing) return;
  Handle& handle = closing.mapped();
  Node& node = handle.node;
  OpenFile& open = *node.open;
  locks_.drop_taken_through(handle);
  const bool last_writer = handle.writes && --open.writers == 0;
  std::exception_ptr failure;
  try {
    if (open.draft) activity_.set_caller(open.draft->writer);
    if (open.writers == 0 && open.recorded_from) {
      stamp(node, handle.file.get(), true);
    }
    if (last_writer && !open.draft && open.may_be_index) note_index(handle);
    if (last_writer && !open.draft) note_own_key(handle);
    if (last_writer && open.draft && !node.removed) {
      put(node);
      gate_.settle(open.draft->path);
    }
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (last_writer) open.draft.reset();
  std::erase(open.handles, &handle);
  if (open.handles.empty()) {
    node.open.reset();
    nodes_.forget(node, 0);
  }
  if (failure) std::rethrow_exception(failure);
}

void Files::follow_rename(Node& node, const Snapshot& content) {
  OpenFile& open = *node.open;
  open.draft.reset();
  open.recorded_from.reset();
  Entry entry = resolver_.find(*node.parent, node.name, O_RDWR);
  if (entry.checked) {
    open.draft = make_draft(entry.path(), entry.place, content, 0);
  } else if (!entry.file) {
    fail(ESTALE);
  }
  for (Handle* handle : open.handles) {
    handle->file = duplicate(entry.checked ? open.draft->file : entry.file);
    handle->on_host = !entry.checked;
    handle->attributes.reset();
    handle->claim.reset();
  }
  nodes_.rebind(node, entry.key);
  if (git::is_index_name(node.name)) suspect_index(node);
}

void Files::close_all() {
  while (!handles_.empty()) {
    try {
      release(handles_.begin()->first);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the gate tries again.
    }
  }
}

}  // namespace devbox::workspace::view
