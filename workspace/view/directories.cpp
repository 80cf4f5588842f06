#include "workspace/view/directories.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "workspace/gate/directory_move.hpp"

namespace devbox::workspace::view {
namespace {

using sys::Descriptor;
using sys::Path;

int rename_entry(const Entry& from, const Entry& to, unsigned flags) {
  return ::renameat2(from.base(), c_string(from.name), to.base(), c_string(to.name), flags) < 0
             ? errno
             : 0;
}

/// Whether a file that moves from one to the other has to pass the gate.
bool crosses_gate(const Gate& gate, const Entry& from, const Entry& to) {
  return from.needs_gate() || to.needs_gate(from.type) ||
         (S_ISLNK(from.type) && !to.place.dependency &&
          !gate.stray_links().admits(to.path(), Snapshot::of(from.path()).content));
}

void note_leaving(Gate& gate, const Entry& entry) {
  if (!S_ISLNK(entry.type) || entry.needs_gate() || entry.place.dependency) return;
  const Node* node = Nodes::child(*entry.parent, entry.name);
  if (node == nullptr || !node->made_here) gate.note_leaving(entry.path());
}

}  // namespace

Entry Directories::find_target(Node& parent, std::string_view name, int flags) {
  if (Survey::shapes_directory(name)) {
    Directory& directory = nodes_.enter(parent);
    if (directory.place.writable && !directory.place.git_directory &&
        Survey::is_git_directory(directory.descriptor.get(), name)) {
      make_repository(gate_, directory.path);
      directory.surveyed = false;
    }
  }
  Entry entry = resolver_.find(parent, name, flags);
  if (!entry.place.writable) fail(EROFS);
  resolver_.screen(entry);
  if (entry.checked) gate_.check_writable(entry.path(), entry.place);
  if (git::key_of_loose(name)) gate_.history().note_arrival(entry.path());
  return entry;
}

void Directories::note_index(const Entry& from, const Entry& to) {
  if (!git::is_index_name(to.name) || !S_ISREG(from.type)) return;
  if (Node* node = Nodes::child(*from.parent, from.name)) files_.suspect_index(*node);
  const Descriptor file = sys::open_at(from.base(), from.name, O_RDONLY, sys::Links::refuse);
  if (!file) fail(errno);
  gate_.history().note_index(to.path(), file.get());
}

Entry Directories::find_source(Node& parent, std::string_view name) {
  Entry entry = resolver_.find(parent, name);
  if (!entry.exists()) fail(ENOENT);
  if (!entry.place.writable || !entry.directory->place.writable) fail(EROFS);
  if (entry.checked) gate_.check_writable(entry.path(), entry.place);
  note_leaving(gate_, entry);
  return entry;
}

fuse_entry_out Directories::introduce_new(const Entry& made, bool is_plain) {
  Entry entry = resolver_.find(*made.parent, made.name);
  if (!entry.exists()) fail(ESTALE);
  if (is_plain) recorder_.note_made(entry.on_host(), false);
  return resolver_.introduce(entry);
}

void Directories::unlink(const Entry& entry) {
  if (const int error = recorder_.remove(entry.on_host())) fail(error);
}

Directories::Created Directories::create(Node& parent, std::string_view name, int flags,
                                         mode_t mode, pid_t thread) {
  const bool exclusive = (flags & O_EXCL) != 0;
  Entry entry = find_target(parent, name, exclusive ? -1 : Files::access_of(flags));
  // The kernel had not heard of it yet.
  if (entry.exists() && (exclusive || !S_ISREG(entry.type))) fail(exclusive ? EEXIST : ESTALE);
  if (entry.exists()) flags &= ~O_CREAT;
  if (!entry.exists() && entry.checked) {
    if (::faccessat(entry.base(), "", W_OK, AT_EMPTY_PATH) < 0) fail(errno);
    const Path path = entry.path();
    gate_.put(path, {.mode = S_IFREG | (mode & ACCESSPERMS)}, gate_.base_of(path, entry.place));
    entry = resolver_.find(parent, name);
    flags |= O_TRUNC;
  }
  fuse_open_out opened{};
  if (entry.exists()) {
    opened = files_.open(resolver_.node_for(entry), entry, flags, thread);
    if (!entry.checked) look(files_.at(opened.fh).file.get(), "", entry.status);
    return {resolver_.introduce(entry), opened};
  }
  Descriptor file(::openat(entry.base(), c_string(name),
                           Files::access_of(flags) | O_CREAT | O_EXCL | O_CLOEXEC,
                           mode & ALLPERMS));
  if (!file && errno == EEXIST) throw Postponed{std::chrono::steady_clock::now()};
  if (!file || !look(file.get(), "", entry.status)) fail(errno);
  entry.type = S_IFREG;
  entry.key = key_of(entry.status);
  recorder_.note_made(entry.on_host(), true);
  opened = files_.adopt(resolver_.node_for(entry), std::move(file), flags);
  return {resolver_.introduce(entry), opened};
}

Directories::Created Directories::create_nameless(Node& parent, int flags, mode_t mode) {
  const Directory& directory = nodes_.open(parent);
  if (!directory.place.writable) fail(EROFS);
  Descriptor file(
      must(::openat(directory.descriptor.get(), ".",
                    O_RDWR | O_TMPFILE | (flags & O_EXCL) | O_CLOEXEC, mode & ALLPERMS)));
  struct statx status{};
  if (!look(file.get(), "", status)) fail(errno);
  Node& node = nodes_.make(S_IFREG, key_of(status));
  node.removed = true;
  node.lookups = 1;
  const fuse_open_out opened = files_.adopt(node, std::move(file), flags);
  // The kernel takes one off, as if it had unlinked the file.
  status.stx_nlink = 1;
  return {{.nodeid = node.id, .attr = resolver_.attributes(node, status).attr}, opened};
}

fuse_entry_out Directories::make(Node& parent, std::string_view name, mode_t mode,
                                 std::string_view text) {
  const Entry entry = find_target(parent, name);
  if (entry.exists()) fail(EEXIST);
  bool is_plain = true;
  if (S_ISDIR(mode)) {
    is_plain = !S_ISDIR(entry.status.stx_mode);
    // The host may have one that is hidden, or whose removal is held.
    if (entry.checked && entry.status.stx_mode != 0 && !S_ISDIR(entry.status.stx_mode)) fail(EPERM);
    if (is_plain) {
      if (!gate_.held().all().empty()) gate_.abandon_below(entry.path());
      must(::mkdirat(entry.base(), c_string(name), mode & ALLPERMS));
    }
    if (entry.checked) gate_.revive_directory(entry.path(), entry.place);
  } else if ((entry.needs_gate(mode) && (S_ISLNK(mode) || S_ISREG(mode))) ||
             (S_ISLNK(mode) && !entry.place.dependency &&
              !gate_.stray_links().admits(entry.path(), text))) {
    is_plain = false;
    gate_.check_writable(entry.path(), entry.place);
    gate_.change(entry.path(), entry.place,
                 {.mode = mode & (S_IFMT | ACCESSPERMS), .content = std::string(text)});
  } else if (S_ISLNK(mode)) {
    must(::symlinkat(c_string(text), entry.base(), c_string(name)));
  } else if (entry.checked || (entry.place.records && !S_ISREG(mode)) || S_ISCHR(mode) ||
             S_ISBLK(mode)) {
    fail(EPERM);
  } else {
    must(::mknodat(entry.base(), c_string(name), mode, 0));
  }
  const fuse_entry_out made = introduce_new(entry, is_plain);
  nodes_.at(made.nodeid).made_here = true;
  return made;
}

Snapshot Directories::content_of(const Entry& entry) {
  const Node* node = Nodes::child(*entry.parent, entry.name);
  if (node != nullptr && node->open && node->open->draft)
    return Files::snapshot(*node->open->draft);
  if (!S_ISREG(entry.type) && !S_ISLNK(entry.type)) fail(EPERM);
  if (entry.version.text) return entry.version.snapshot(entry.path());
  Snapshot file = Snapshot::of(entry.path());
  if (file.identity != identity_of(entry.status)) throw Postponed{std::chrono::steady_clock::now()};
  if (!file.whole) fail(file.size > config::limits::checked_file_bytes ? EFBIG : EACCES);
  return file;
}

fuse_entry_out Directories::link(Node& node, Node& parent, std::string_view name) {
  const Entry to = find_target(parent, name);
  if (to.exists()) fail(EEXIST);
  if (node.removed && node.open) {
    // It was made with O_TMPFILE.
    Handle& handle = *node.open->handles.front();
    const std::string file =
        descriptor_path(files_.prepare_change(handle, undo::Recorder::no_content));
    Snapshot content;
    if (to.checked) {
      content =
          Files::snapshot({sys::Descriptor(must(::open(file.c_str(), O_RDONLY | O_CLOEXEC)))});
      gate_.put(to.path(), content, gate_.base_of(to.path(), to.place));
    } else {
      if (git::is_index_name(name)) files_.suspect_index(node);
      must(::linkat(AT_FDCWD, file.c_str(), to.base(), c_string(name), AT_SYMLINK_FOLLOW));
      undo::Entry made = to.on_host();
      if (look(handle.file.get(), "", made.status)) recorder_.note_made(made, true);
    }
    node.removed = false;
    nodes_.attach(node, parent, name);
    if (to.checked) files_.follow_rename(node, content);
    return introduce_new(to);
  }
  Entry from = resolver_.current(node);
  if (!from.place.writable) fail(EXDEV);
  resolver_.screen(from);
  if (crosses_gate(gate_, from, to)) {
    // Under a second name the file would be out of the gate's sight, so that gets a copy.
    gate_.change(to.path(), to.place, content_of(from));
    return introduce_new(to);
  }
  if (to.place.records && !S_ISREG(from.type)) fail(EPERM);
  note_index(from, to);
  must(::linkat(from.base(), c_string(from.name), to.base(), c_string(name), 0));
  recorder_.note_link(from.on_host(), to.path().native());
  nodes_.expire_all(node.key);
  node.has_other_names = true;
  const fuse_entry_out made = introduce_new(to);
  nodes_.at(made.nodeid).made_here = node.made_here;
  return made;
}

void Directories::drop_name(const Entry& entry) {
  if (Node* node = Nodes::child(*entry.parent, entry.name)) {
    node->removed = true;
    nodes_.detach(*node);
  }
  if (entry.status.stx_nlink > 1 && S_ISREG(entry.type)) nodes_.expire_all(entry.key);
}

void Directories::remove(const Entry& entry) {
  if (entry.needs_gate()) return gate_.change(entry.path(), entry.place, {});
  if (entry.place.refs && !entry.name.starts_with("tmp"))
    gate_.history().remember_objects(entry.path());
  unlink(entry);
}

void Directories::remove_file(Node& parent, std::string_view name) {
  const Entry entry = find_source(parent, name);
  if (S_ISDIR(entry.type)) fail(ESTALE);
  remove(entry);
  drop_name(entry);
}

void Directories::remove_directory(Node& parent, std::string_view name) {
  Entry entry = find_source(parent, name);
  if (!S_ISDIR(entry.type)) fail(ESTALE);
  const Path path = entry.path();
  const bool has_unseen = gate_.held().has_any_in(path.native()) || entry.place.hidden;
  if (has_unseen && !listings_.is_empty(resolver_.node_for(entry))) fail(ENOTEMPTY);
  if (has_unseen) {
    gate_.change(path, entry.place, {});
  } else {
    unlink(entry);
    gate_.rules().forget_layout(path);
  }
  drop_name(entry);
}

void Directories::rename_through_gate(const Entry& from, const Entry& to) {
  const Path path = to.path();
  gate_.check_writable(path, to.place);
  const Snapshot content = gate_.moved_version(from.path(), content_of(from), path);
  Node* node = Nodes::child(*from.parent, from.name);
  const bool has_writers = node != nullptr && node->open && node->open->writers > 0;
  gate_.put(path, content, gate_.base_of(path, to.place));
  // What is still being written is judged when it is closed.
  if (has_writers && to.checked) {
    gate_.save(path);
  } else {
    gate_.settle(path);
  }
  remove(from);
  drop_name(to);
  if (node == nullptr) return;
  nodes_.attach(*node, *to.parent, to.name);
  if (has_writers) return files_.follow_rename(*node, content);
  nodes_.rebind(*node, resolver_.find(*to.parent, to.name).key);
}

void Directories::exchange(const Entry& first, const Entry& second) {
  if (!second.exists()) fail(ENOENT);
  // Callers know file systems that cannot do this.
  for (const auto& [from, to] : {std::pair(&first, &second), {&second, &first}}) {
    if (S_ISDIR(from->type) ? to->checked || !moves_plainly(gate_, from->path(), to->path()) ||
                                  !gate_.held().below(from->path()).empty()
                            : crosses_gate(gate_, *from, *to)) {
      fail(EINVAL);
    }
    note_index(*from, *to);
  }
  const auto act = [&] { return rename_entry(first, second, RENAME_EXCHANGE); };
  if (const int error = recorder_.exchange(first.on_host(), second.on_host(), act)) fail(error);
  Node* one = Nodes::child(*first.parent, first.name);
  Node* other = Nodes::child(*second.parent, second.name);
  if (one != nullptr) nodes_.attach(*one, *second.parent, second.name);
  if (other != nullptr) nodes_.attach(*other, *first.parent, first.name);
}

void Directories::rename(Node& parent, std::string_view name, Node& new_parent,
                         std::string_view new_name, unsigned flags) {
  if ((flags & RENAME_WHITEOUT) != 0) fail(EINVAL);
  const Entry to = find_target(new_parent, new_name);
  Entry from = find_source(parent, name);
  resolver_.screen(from);
  note_leaving(gate_, to);
  if ((flags & RENAME_EXCHANGE) != 0) return exchange(from, to);
  if (to.exists() && (flags & RENAME_NOREPLACE) != 0) fail(EEXIST);
  if (to.exists() && S_ISDIR(to.type) != S_ISDIR(from.type))
    fail(S_ISDIR(to.type) ? EISDIR : ENOTDIR);
  if (!S_ISDIR(from.type) && crosses_gate(gate_, from, to)) return rename_through_gate(from, to);
  if (to.place.records && !S_ISDIR(from.type) && !S_ISREG(from.type)) fail(EPERM);

  note_index(from, to);
  const auto move = [&] {
    return recorder_.rename(from.on_host(), to.on_host(),
                            [&] { return rename_entry(from, to, flags); });
  };
  if (const int error =
          S_ISDIR(from.type) ? move_directory(gate_, from.path(), to.path(), move) : move())
    fail(error);
  Node* node = Nodes::child(parent, name);
  drop_name(to);
  if (node != nullptr) nodes_.attach(*node, new_parent, new_name);
  if (from.status.stx_nlink > 1 && !S_ISDIR(from.type)) nodes_.expire_all(from.key);
  if (to.directory->place.git_directory && new_name == "index") gate_.settle_removals();
}

}  // namespace devbox::workspace::view
