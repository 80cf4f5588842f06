#include "workspace/view/databases.hpp"

#include <fcntl.h>

#include <algorithm>

namespace devbox::workspace::view {
namespace {

using namespace std::chrono_literals;
using sys::Path;

/// A thread that was killed between its two tries is not waited for any longer.
constexpr auto longest_retry = 5s;
constexpr std::size_t most_remembered = 4096;

bool is_lmdb_lock(std::string_view name) {
  return name == "lock.mdb" || name.ends_with(".mdb-lock");
}

bool has_entry(const Entry& beside, const std::string& name) {
  struct statx status{};
  return look(beside.base(), name.c_str(), status);
}

}  // namespace

bool is_database_name(std::string_view name) {
  return name.ends_with("-shm") || name.ends_with(".mdb") || name.ends_with(".mdb-lock");
}

void Databases::note_request(pid_t thread, bool is_lookup) {
  if (retries_.empty() || is_lookup) return;
  const auto found = retries_.find(thread);
  if (found != retries_.end() && found->second.looked_up) retries_.erase(found);
}

bool Databases::is_awaited(const Path& path) {
  std::erase_if(retries_, [](const auto& retry) { return retry.second.until < Clock::now(); });
  return std::ranges::any_of(retries_,
                             [&](const auto& retry) { return retry.second.path == path; });
}

bool Databases::is_expected(const Entry& entry) {
  const std::string name(entry.name);
  if (is_lmdb_lock(name)) return true;
  if (name.ends_with(".mdb"))
    return has_entry(entry, name == "data.mdb" ? "lock.mdb" : name + "-lock");
  const Node* log = Nodes::child(*entry.parent, name.substr(0, name.size() - 4) + "-wal");
  const Node* database = Nodes::child(*entry.parent, name.substr(0, name.size() - 4));
  return log != nullptr && log->open && database != nullptr && database->open;
}

fuse_entry_out Databases::look_up(Node& parent, std::string_view name, pid_t thread) {
  Entry entry = resolver_.find(parent, name);
  const Path path = entry.path();
  if (!entry.exists() && !entry.checked && entry.place.writable && path != unwanted_ &&
      is_expected(entry) && ::mknodat(entry.base(), c_string(name), S_IFREG | 0644, 0) == 0) {
    if (made_.size() == most_remembered) made_.clear();
    made_.insert(path);
    entry = resolver_.find(parent, name);
    if (entry.exists()) resolver_.node_for(entry).made_here = true;
  }
  if (const auto own = retries_.find(thread); own != retries_.end() && own->second.path == path) {
    own->second.looked_up = true;
  }
  Node* node = Nodes::child(parent, name);
  if (node != nullptr && mounted_.contains(node->id) && !is_awaited(path)) nodes_.detach(*node);
  fuse_entry_out answer = resolver_.introduce(entry);
  if (answer.nodeid != 0 && is_awaited(path)) mounted_[answer.nodeid] = path;
  if (!S_ISDIR(entry.type)) answer.entry_valid = 0;
  return answer;
}

void Databases::note_removal(Node& parent, std::string_view name) {
  const Path path = Path(nodes_.locate(parent).path) / name;
  // Whoever removes a file that it has never opened wants to make its own.
  unwanted_ = made_.erase(path) > 0 ? path : Path();
}

std::optional<Databases::Wanted> Databases::intercept(Node& asked, int flags, pid_t thread) {
  // Another's lookup may have dropped the mount just as the caller got there.
  const auto earlier = mounted_.find(asked.id);
  Node* node = asked.parent == nullptr && earlier != mounted_.end()
                   ? nodes_.at_path(earlier->second)
                   : &asked;
  if (node == nullptr || node->parent == nullptr || (flags & O_TRUNC) != 0) return std::nullopt;
  // Those who have mapped it through the view share their pages with each other.
  if (node->open && (for_vm_ || node->open->may_be_mapped())) return std::nullopt;
  Entry entry = resolver_.current(*node, flags & O_ACCMODE);
  const Path path = entry.path();
  made_.erase(path);
  const bool is_data = entry.name.ends_with(".mdb") && !is_lmdb_lock(entry.name);
  if (entry.checked || !entry.place.writable ||
      (is_data ? !is_expected(entry) || (flags & O_ACCMODE) == O_WRONLY
               : (flags & O_ACCMODE) != O_RDWR)) {
    return std::nullopt;
  }
  resolver_.screen(entry);
  if (entry.checked) return std::nullopt;
  if (const auto retry = retries_.extract(thread);
      for_vm_ || (retry && retry.mapped().path == path && retry.mapped().looked_up)) {
    // No mount reaches the caller, which is in a VM or has a mount namespace that is cut off.
    if (!is_alone(entry.file.get())) fail(EBUSY);
    mounted_.erase(node->id);
    return std::nullopt;
  }
  // The view sees none of the writes to come.
  if (is_data && (flags & O_ACCMODE) == O_RDWR && !kept_.contains(entry.key)) {
    files_.alter(*node, entry.file.get(), 0, [] {});
    kept_.insert(entry.key);
  }
  if (mounted_.size() > most_remembered)
    std::erase_if(mounted_, [&](const auto& each) { return nodes_.find(each.first) == nullptr; });
  mounted_[node->id] = path;
  retries_[thread] = {path, Clock::now() + longest_retry};
  return Wanted{path, entry.status.stx_ino};
}

}  // namespace devbox::workspace::view
