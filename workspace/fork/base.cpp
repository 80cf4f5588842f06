#include "workspace/fork/base.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "config/limits.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/git/index_entries.hpp"

namespace devbox::workspace::fork {
namespace {

/// A project may hold what its user cannot read, such as a container's volume. Nor can the sandbox.
Listing list_readable(const Subtree& host, const std::string& directory) {
  try {
    return host.list(directory);
  } catch (const sys::Error&) {
    return {};
  }
}

}  // namespace

mode_t Seen::mode() const {
  const std::string_view digits = std::string_view(stamp).substr(0, stamp.find(' '));
  return static_cast<mode_t>(sys::parse_number(digits, 8).value_or(0));
}

Base::Base(sys::Path file) : file_(std::move(file)) {
  const std::string text = sys::read_file(file_, SIZE_MAX, sys::Links::refuse).value_or("");
  const auto fields = sys::split(text, '\0');
  for (std::size_t at = 0; at + 3 < fields.size(); at += 3) {
    notes_.emplace_hint(notes_.end(), fields[at],
                        Seen{std::string(fields[at + 1]), std::string(fields[at + 2])});
  }
}

const Seen* Base::find(const std::string& path) const {
  const auto found = notes_.find(path);
  return found != notes_.end() ? &found->second : nullptr;
}

std::vector<std::string> Base::git_directories() const {
  std::vector<std::string> found;
  for (const auto& [path, seen] : notes_) {
    if (path != "HEAD" && !path.ends_with("/HEAD")) continue;
    const std::string directory = parent_of(path);
    if (find(join(directory, "objects")) != nullptr && find(join(directory, "refs")) != nullptr)
      found.push_back(directory);
  }
  std::ranges::stable_sort(found, std::greater(), &std::string::size);
  return found;
}

void Base::renew(const Subtree& host, const Subtree& upper) {
  Notes earlier = std::exchange(notes_, {});
  renew(host, upper, "", upper.list(""), earlier);
}

void Base::renew(const Subtree& host, const Subtree& upper, const std::string& directory,
                 const Listing& ours, Notes& earlier) {
  const Listing theirs = list_readable(host, directory);
  for (const auto& [name, node] : theirs) {
    if (ours.contains(name)) continue;
    const std::string path = join(directory, name);
    notes_[path].stamp = node.stamp();
    if (node.is_directory()) renew(host, upper, path, {}, earlier);
    // An editor's `git status` rewrites it at any time, so the end of the run is too late.
    if (name == "index" && theirs.contains("HEAD")) add_digest(host, path);
  }
  for (const auto& [name, node] : ours) {
    const std::string path = join(directory, name);
    notes_.insert(earlier.extract(path));
    if (path.size() + NAME_MAX + 1 >= PATH_MAX) continue;
    if (node.is_directory() && !upper.is_opaque(path)) {
      renew(host, upper, path, upper.list(path), earlier);
      continue;
    }
    const std::string below = path + '/';
    for (auto at = earlier.lower_bound(below);
         at != earlier.end() && at->first.starts_with(below);) {
      notes_.insert(earlier.extract(at++));
    }
  }
}

std::uint64_t Base::add_digest(const Subtree& host, const std::string& path) {
  const auto found = notes_.find(path);
  if (found == notes_.end() || !found->second.digest.empty()) return 0;
  const Node node = host.at(path);
  if (node.is_file() && !host.open(path, O_RDONLY)) return 0;
  std::string digest = digest_of(host, path, node);
  if (digest.empty()) return 0;
  if (host.at(path).stamp() == found->second.stamp) found->second.digest = std::move(digest);
  return node.size;
}

void Base::note_applied(const Subtree& host, const Subtree& upper, const std::string& path) {
  const Node ours = upper.at(path);
  const Node theirs = host.at(path);
  if (!theirs) return static_cast<void>(notes_.erase(path));
  if (!ours || ours.whiteout) return;
  // After a merge the host's file is not the fork's, and must not pass for it.
  std::string digest = digest_of(upper, path, ours);
  const bool same = digest == digest_of(host, path, theirs);
  notes_[path] = {(same ? theirs : ours).stamp(), std::move(digest)};
}

void Base::save() const {
  std::string text;
  for (const auto& [path, seen] : notes_) {
    for (const std::string* field : {&path, &seen.stamp, &seen.digest}) (text += *field) += '\0';
  }
  sys::replace_file(file_, text, 0600, sys::Links::refuse);
}

std::string digest_of(const Subtree& tree, const std::string& path, const Node& node) {
  const auto content = tree.content(path, node, config::limits::fork_digest_bytes);
  return content ? digest_of(path, *content) : "";
}

std::string digest_of(const std::string& path, std::string_view content) {
  if (leaf_of(path) == "index") {
    if (const auto staged = git::read_staged(content)) return sys::sha256_hex(staged->entries);
  }
  return sys::sha256_hex(content);
}

}  // namespace devbox::workspace::fork
