#include "workspace/view/file_system.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "sys/shortage.hpp"
#include "workspace/undo/store.hpp"

namespace devbox::workspace::view {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Nothing tells when the host lets go of a lock.
constexpr auto lock_interval = 2ms;
/// So that other requests get their turn.
constexpr std::uint64_t most_copied_at_once = 8 << 20;
constexpr auto copying_time = 250ms;

/// Between the look at a name and the act, no other sandbox may put something else there.
class Turn {
 public:
  explicit Turn(int file) : file_(file) {
    if (::flock(file, LOCK_EX | LOCK_NB) < 0) throw Postponed{Clock::now() + 50us};
  }
  Turn(const Turn&) = delete;
  ~Turn() { ::flock(file_, LOCK_UN); }

 private:
  int file_;
};

bool opens(std::uint32_t opcode) {
  return opcode == FUSE_OPEN || opcode == FUSE_CREATE || opcode == FUSE_TMPFILE;
}

bool only_looks(std::uint32_t opcode) {
  switch (opcode) {
    case FUSE_INIT:
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_LOOKUP:
    case FUSE_GETATTR:
    case FUSE_ACCESS:
    case FUSE_READLINK:
    case FUSE_STATFS:
    case FUSE_OPENDIR:
    case FUSE_READDIRPLUS: return true;
    default: return false;
  }
}

/// The kernel hears of changes to `node` under its own id alone, so it may cache nothing of it
/// under another.
fuse_attr_out for_request(const Request& request, const Node& node, fuse_attr_out told) {
  if (node.id != request.header.nodeid) told.attr_valid = 0;
  return told;
}

}  // namespace

FileSystem::FileSystem(Gate& gate, Mounted mounted, BindNatively bind, AskLockKind lock_kind,
                       Reports reports, std::chrono::nanoseconds launch)
    : gate_(gate),
      connection_(std::move(mounted.device)),
      notifier_(connection_.descriptor(), std::move(mounted.root)),
      reports_(std::move(reports)),
      activity_(reports_.on_events),
      scope_(gate.plan(), gate.rules(), gate.history()),
      recorder_(undo::store_of(gate.plan().state) / gate.plan().run,
                {undo::Author::Kind::run, gate.plan().program}, gate.plan().undo.max_bytes,
                recorder_hooks()),
      nodes_(gate, watcher_, connection_),
      resolver_(gate, nodes_, launch),
      host_changes_(gate, nodes_, resolver_, watcher_, notifier_, recorder_),
      files_(gate, nodes_, resolver_, connection_, recorder_, activity_,
             [this] { host_changes_.catch_up(); }),
      attributes_(gate, nodes_, resolver_, files_),
      listings_(gate, nodes_, resolver_),
      directories_(gate, nodes_, resolver_, files_, listings_, recorder_),
      databases_(nodes_, resolver_, files_, gate.plan().for_vm),
      bind_(std::move(bind)),
      lock_kind_(std::move(lock_kind)),
      turn_(sys::open_at(AT_FDCWD, gate.held().directory().parent_path(), O_RDONLY,
                         sys::Links::follow)) {
  sys::checked(turn_.get(), "cannot open " + gate.held().directory().native());
  gate.observe(
      {std::bind_front(&undo::Recorder::replace, &recorder_),
       [this](const sys::Path& path) { activity_.note(FileEvent::Action::hold, path.native()); }});
}

undo::Recorder::Hooks FileSystem::recorder_hooks() {
  return {std::bind_front(&undo::Scope::of, &scope_), std::bind_front(&Activity::note, &activity_),
          [this](std::string_view path, int error) {
            if (path.empty() || ++losses_ <= config::limits::undo_notices)
              reports_.on_loss(path, error);
          },
          gate_.plan().roots(), copying_time};
}

void FileSystem::checkpoint() {
  files_.stamp_all();
  recorder_.flush();
  activity_.flush(false);
}

Summary FileSystem::finish() {
  activity_.set_caller(0);
  files_.close_all();
  Summary summary = gate_.finish();
  recorder_.finish();
  activity_.flush(true);
  return summary;
}

void FileSystem::serve(Request request) {
  const fuse_in_header header = request.header;
  const auto thread = static_cast<pid_t>(header.pid);
  nodes_.tidy();
  try {
    const auto replay = notifier_.replay_of(thread);
    if (replay && host_changes_.answer(*replay, request, connection_)) return;
    if (!surveyed_ && !only_looks(header.opcode)) throw Postponed{Clock::time_point::max()};
    databases_.note_request(thread, header.opcode == FUSE_LOOKUP || header.opcode == FUSE_OPEN);
    if (opens(header.opcode) && files_.count() >= descriptor_shares().files) fail(ENFILE);
    activity_.set_caller(thread);
    dispatch(request);
  } catch (const undo::Unfinished&) {
    throw Postponed{Clock::now() + 1ms};
  } catch (const std::system_error& error) {
    connection_.reply_error(header.unique, error.code().value());
  } catch (const sys::Shortage&) {
    connection_.reply_error(header.unique, ENOSPC);
  } catch (const sys::Error&) {
    connection_.reply_error(header.unique, EIO);
  }
  if (nodes_.all().size() > most_nodes_) bound_cache();
  if (MappedPages::are_too_many() && !dropping_pages_) bound_mapped_pages();
}

void FileSystem::bound_mapped_pages() {
  std::vector<std::uint64_t> files;
  for (const auto& [id, node] : nodes_.all()) {
    if (node.open && node.open->mapped.is_used()) files.push_back(id);
  }
  for (const std::uint64_t id : files) notifier_.forget_content(id);
  dropping_pages_ = true;
  notifier_.then([this, files, mark = MappedPages::mark()] {
    for (const std::uint64_t id : files) {
      if (Node* node = nodes_.find(id); node != nullptr && node->open)
        node->open->mapped.forget_before(mark);
    }
    dropping_pages_ = false;
  });
}

/// The kernel keeps a name until memory runs short, and this process would have to as well.
void FileSystem::bound_cache() {
  constexpr std::size_t step = config::limits::cached_names / 8;
  const std::size_t size = nodes_.all().size();
  std::size_t wanted = size - config::limits::cached_names + step;
  for (const auto& [id, node] : nodes_.all()) {
    if (node.is_directory() || node.open || node.parent == nullptr) continue;
    notifier_.forget_name(node.parent->id, node.name);
    if (--wanted == 0) break;
  }
  most_nodes_ = SIZE_MAX;
  notifier_.then([this, left = wanted] {
    most_nodes_ = std::max(config::limits::cached_names, nodes_.all().size() + left + step / 2);
  });
}

void FileSystem::dispatch(Request& request) {
  const fuse_in_header& header = request.header;
  const auto reply = [&](const auto& value) { connection_.reply(header.unique, bytes_of(value)); };
  switch (header.opcode) {
    case FUSE_INIT: return connection_.negotiate(request);
    case FUSE_FORGET:
      if (Node* node = nodes_.find(header.nodeid))
        nodes_.forget(*node, request.take<fuse_forget_in>().nlookup);
      return;
    case FUSE_BATCH_FORGET:
      for (auto count = request.take<fuse_batch_forget_in>().count; count > 0; --count) {
        const auto one = request.take<fuse_forget_one>();
        if (Node* node = nodes_.find(one.nodeid)) nodes_.forget(*node, one.nlookup);
      }
      return;
    case FUSE_READ:
    case FUSE_FLUSH:
    case FUSE_RELEASE:
    case FUSE_LSEEK:
    case FUSE_FSYNC: return use_handle(request);
    case FUSE_CREATE:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK:
    case FUSE_LINK:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
    case FUSE_RENAME:
    case FUSE_RENAME2: return change_names(request);
    case FUSE_GETXATTR:
    case FUSE_LISTXATTR:
    case FUSE_SETXATTR:
    case FUSE_REMOVEXATTR: return use_extended_attributes(request);
    default: break;
  }
  host_changes_.catch_up();
  Node& asked = nodes_.at(std::max<std::uint64_t>(header.nodeid, FUSE_ROOT_ID));
  const bool uses_writer = header.opcode == FUSE_SETATTR && asked.open && asked.open->writers > 0;
  Node& node = uses_writer ? asked : nodes_.surviving(asked);
  switch (header.opcode) {
    case FUSE_LOOKUP: {
      const std::string_view name = request.take_name();
      if (nodes_.is_top(node)) {
        Node* root = Nodes::child(node, name);
        if (root == nullptr) fail(ENOENT);
        const fuse_attr_out told = resolver_.attributes(*root);
        ++root->lookups;
        return reply(fuse_entry_out{.nodeid = root->id,
                                    .entry_valid = INT32_MAX,
                                    .attr_valid = told.attr_valid,
                                    .attr = told.attr});
      }
      if (is_database_name(name))
        return reply(databases_.look_up(node, name, static_cast<pid_t>(header.pid)));
      Entry entry = resolver_.find(node, name);
      return reply(resolver_.introduce(entry));
    }
    case FUSE_GETATTR: {
      fuse_attr_out told = for_request(request, node, resolver_.attributes(node));
      if (node.is_directory() && node.directory->given_away) {
        told.attr.uid = header.uid;
        told.attr.gid = header.gid;
      }
      return reply(told);
    }
    case FUSE_SETATTR: return set_attributes(request, node);
    case FUSE_ACCESS:
      return connection_.reply_error(
          header.unique,
          attributes_.access(node, static_cast<int>(request.take<fuse_access_in>().mask)));
    case FUSE_READLINK: return connection_.reply(header.unique, attributes_.link_text(node));
    case FUSE_STATFS: return reply(attributes_.file_system(node));
    case FUSE_READDIRPLUS:
      return connection_.reply(header.unique, listings_.read(node, request.take<fuse_read_in>()));
    case FUSE_FSYNCDIR: {
      const sys::Descriptor directory(
          must(::openat(nodes_.open(node).descriptor.get(), ".", O_RDONLY | O_CLOEXEC)));
      return synchronise(request, directory.get(), false);
    }
    case FUSE_OPEN: return open(request, node);
    case FUSE_TMPFILE: {
      const auto in = request.take<fuse_create_in>();
      return reply(directories_.create_nameless(node, static_cast<int>(in.flags), in.mode));
    }
    case FUSE_WRITE:
    case FUSE_FALLOCATE: return use_handle(request);
    case FUSE_COPY_FILE_RANGE: return copy(request);
    case FUSE_GETLK:
    case FUSE_SETLK:
    case FUSE_SETLKW: return lock(request);
    // The kernel then does without, FUSE_OPENDIR too.
    default: connection_.reply_error(header.unique, ENOSYS);
  }
}

void FileSystem::change_names(Request& request) {
  const fuse_in_header& header = request.header;
  const auto reply = [&](const auto& value) { connection_.reply(header.unique, bytes_of(value)); };
  const Turn turn(turn_.get());
  host_changes_.catch_up();
  Node& parent = nodes_.at(header.nodeid);
  switch (header.opcode) {
    case FUSE_CREATE: {
      const auto in = request.take<fuse_create_in>();
      return reply(directories_.create(parent, request.take_name(), static_cast<int>(in.flags),
                                       in.mode, static_cast<pid_t>(header.pid)));
    }
    case FUSE_MKNOD: {
      const auto in = request.take<fuse_mknod_in>();
      return reply(directories_.make(parent, request.take_name(), in.mode));
    }
    case FUSE_MKDIR: {
      const auto in = request.take<fuse_mkdir_in>();
      return reply(directories_.make(parent, request.take_name(), S_IFDIR | in.mode));
    }
    case FUSE_SYMLINK: {
      const std::string_view name = request.take_name();
      return reply(directories_.make(parent, name, S_IFLNK | ACCESSPERMS, request.take_name()));
    }
    case FUSE_LINK: {
      Node& node = nodes_.surviving(nodes_.at(request.take<fuse_link_in>().oldnodeid));
      return reply(directories_.link(node, parent, request.take_name()));
    }
    case FUSE_UNLINK: {
      const std::string_view name = request.take_name();
      directories_.remove_file(parent, name);
      if (is_database_name(name)) databases_.note_removal(parent, name);
      break;
    }
    case FUSE_RMDIR: directories_.remove_directory(parent, request.take_name()); break;
    default: {
      const auto in = request.take<fuse_rename2_in>(
          header.opcode == FUSE_RENAME ? sizeof(fuse_rename_in) : sizeof(fuse_rename2_in));
      const std::string_view name = request.take_name();
      directories_.rename(parent, name, nodes_.at(in.newdir), request.take_name(), in.flags);
    }
  }
  connection_.reply(header.unique);
}

void FileSystem::open(Request& request, Node& node) {
  const auto flags = static_cast<int>(request.take<fuse_open_in>().flags);
  const auto thread = static_cast<pid_t>(request.header.pid);
  const std::uint64_t unique = request.header.unique;
  if (const auto wanted =
          is_database_name(node.name) ? databases_.intercept(node, flags, thread) : std::nullopt) {
    return workers_.run([this, unique, wanted] {
      try {
        bind_(wanted->path, wanted->inode);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the second try tells.
      }
      connection_.reply_error(unique, ESTALE);
    });
  }
  fuse_open_out opened = files_.open(node, flags, thread);
  if (node.id != request.header.nodeid) {
    opened.open_flags &= ~FOPEN_KEEP_CACHE;
    node.content = 0;
  }
  connection_.reply(unique, bytes_of(opened));
}

void FileSystem::set_attributes(Request& request, Node& node) {
  const auto change = request.take<fuse_setattr_in>();
  if (node.is_directory() && (change.valid & FATTR_UID) != 0 && change.uid != 0)
    node.directory->given_away = true;
  connection_.reply(request.header.unique,
                    bytes_of(for_request(request, node, attributes_.set(node, change))));
  if (!node.is_directory() || (change.valid & FATTR_MODE) == 0 ||
      (change.mode & S_IRWXU) == S_IRWXU)
    return;
  // The kernel checks no mode on its way through what it has cached.
  nodes_.close_directories();
  notifier_.forget_content(node.id);
  if ((change.mode & S_IXUSR) != 0) return;
  for (const auto& [name, child] : node.directory->children) notifier_.forget_name(node.id, name);
}

void FileSystem::use_handle(Request& request) {
  const std::uint64_t unique = request.header.unique;
  switch (request.header.opcode) {
    case FUSE_READ: return connection_.reply(unique, files_.read(request.take<fuse_read_in>()));
    case FUSE_WRITE: {
      const auto in = request.take<fuse_write_in>();
      const auto size = static_cast<std::uint32_t>(files_.write(in, request.rest()));
      return connection_.reply(unique, bytes_of(fuse_write_out{size}));
    }
    case FUSE_LSEEK: {
      const auto in = request.take<fuse_lseek_in>();
      const off_t found = must(::lseek(files_.at(in.fh).file.get(), static_cast<off_t>(in.offset),
                                       static_cast<int>(in.whence)));
      return connection_.reply(unique, bytes_of(fuse_lseek_out{static_cast<std::uint64_t>(found)}));
    }
    case FUSE_FSYNC: {
      const auto in = request.take<fuse_fsync_in>();
      files_.flush(files_.at(in.fh), 0);
      return synchronise(request, files_.at(in.fh).file.get(),
                         (in.fsync_flags & FUSE_FSYNC_FDATASYNC) != 0);
    }
    case FUSE_FALLOCATE: {
      const auto in = request.take<fuse_fallocate_in>();
      Handle& handle = files_.at(in.fh);
      Files::check_size(handle, in.offset + in.length);
      const bool only_reserves = (in.mode & ~FALLOC_FL_KEEP_SIZE) == 0;
      const std::uint64_t offset = only_reserves ? undo::Recorder::no_content : in.offset;
      must(::fallocate(files_.prepare_change(handle, offset), static_cast<int>(in.mode),
                       static_cast<off_t>(in.offset), static_cast<off_t>(in.length)));
      if (!only_reserves) handle.node.open->mapped.note_hole(in.offset, in.length);
      break;
    }
    case FUSE_FLUSH: {
      const auto in = request.take<fuse_flush_in>();
      files_.flush(files_.at(in.fh), in.lock_owner);
      break;
    }
    default: files_.release(request.take<fuse_release_in>().fh);
  }
  connection_.reply(unique);
}

void FileSystem::synchronise(const Request& request, int file, bool data_only) {
  const auto own = std::make_shared<sys::Descriptor>(must(::fcntl(file, F_DUPFD_CLOEXEC, 0)));
  workers_.run([this, own, data_only, unique = request.header.unique] {
    const int result = data_only ? ::fdatasync(own->get()) : ::fsync(own->get());
    const int error = result < 0 ? errno : 0;
    // An open file keeps its locks and cannot be run, so this goes before the caller's close.
    own->reset();
    connection_.reply_error(unique, error);
  });
}

void FileSystem::copy(Request& request) {
  const auto in = request.take<fuse_copy_file_range_in>();
  Handle& from = files_.at(in.fh_in);
  Handle& to = files_.at(in.fh_out);
  // What the host writes meanwhile would be copied unseen. The kernel goes on by reads and writes.
  if (!from.on_host || !to.on_host || !from.node.made_here) fail(EOPNOTSUPP);
  files_.verify(from);
  auto read_at = static_cast<off64_t>(in.off_in);
  auto write_at = static_cast<off64_t>(in.off_out);
  to.began_as_key = true;
  const ssize_t size =
      must(::copy_file_range(from.file.get(), &read_at, files_.prepare_change(to, in.off_out),
                             &write_at, std::min(in.len, most_copied_at_once), 0));
  connection_.reply(request.header.unique,
                    bytes_of(fuse_write_out{static_cast<std::uint32_t>(size)}));
}

/// Postpones the request `unique` until the kernel has written back what it had when that came.
void FileSystem::await_write_back(Node& node, std::uint64_t unique) {
  if (node.open->written_back_for >= unique) return;
  if (node.open->writing_back_for < unique) {
    node.open->writing_back_for = unique;
    notifier_.forget_content(node.id);
    notifier_.then([this, id = node.id, unique] {
      if (Node* found = nodes_.find(id); found != nullptr && found->open)
        found->open->written_back_for = unique;
    });
  }
  throw Postponed{Clock::time_point::max()};
}

void FileSystem::lock(Request& request) {
  const std::uint64_t unique = request.header.unique;
  const auto in = request.take<fuse_lk_in>();
  Handle& handle = files_.at(in.fh);
  Node& node = handle.node;
  if (request.header.opcode == FUSE_GETLK)
    return connection_.reply(unique, bytes_of(fuse_lk_out{files_.locks().test(handle, in)}));
  const bool may_write =
      handle.writes || (nodes_.is_reachable(node) && nodes_.locate(*node.parent).place.writable);
  // What was written to the mapping must reach the file before the next holder reads it.
  if (in.lk.type != F_WRLCK && node.open->mapped.is_used()) await_write_back(node, unique);
  const auto kind = [&] { return lock_kind_(static_cast<pid_t>(request.header.pid)); };
  if (!files_.locks().set(handle, in, may_write, kind)) {
    if (request.header.opcode == FUSE_SETLK) return connection_.reply_error(unique, EAGAIN);
    throw Postponed{Clock::now() + lock_interval};
  }
  if (in.lk.type == F_UNLCK) return connection_.reply(unique);
  // The holder must read what the last one wrote.
  host_changes_.catch_up();
  node.open->locked = true;
  nodes_.expire(node);
  if (node.open->uses_cache()) notifier_.forget_content(node.id);
  if (notifier_.has_forgotten_all()) return connection_.reply(unique);
  notifier_.then([this, unique] { connection_.reply(unique); });
}

void FileSystem::use_extended_attributes(Request& request) {
  const fuse_in_header& header = request.header;
  const bool sets = header.opcode == FUSE_SETXATTR;
  const bool gets = header.opcode == FUSE_GETXATTR || header.opcode == FUSE_LISTXATTR;
  // Both kinds of request start with a size.
  const auto in = request.take<fuse_setxattr_in>(sets || gets ? FUSE_COMPAT_SETXATTR_IN_SIZE : 0);
  const std::string_view name = request.take_name();
  if (header.opcode == FUSE_GETXATTR && !Attributes::is_supported(name))
    return connection_.reply_error(header.unique, ENODATA);
  host_changes_.catch_up();
  Node& node = nodes_.surviving(nodes_.at(header.nodeid));
  if (!gets) {
    attributes_.set_extended(node, name, sets ? std::optional(request.rest()) : std::nullopt,
                             static_cast<int>(in.flags));
    return connection_.reply(header.unique);
  }
  const auto value = attributes_.get_extended(node, name);
  if (!value || (in.size != 0 && in.size < value->size()))
    return connection_.reply_error(header.unique, value ? ERANGE : ENODATA);
  const fuse_getxattr_out size{static_cast<std::uint32_t>(value->size())};
  connection_.reply(header.unique, in.size == 0 ? bytes_of(size) : *value);
}

}  // namespace devbox::workspace::view
