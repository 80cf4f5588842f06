#include "workspace/fork/shared_settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/fork/subtree.hpp"

namespace devbox::workspace::fork {
namespace {

using Entries = std::vector<std::pair<std::string, Node>>;

/// Adds `path` and all below it, parents first. False once they take more than `room`.
bool list_within(const Subtree& tree, const std::string& path, const Node& node, std::size_t& room,
                 Entries& entries) {
  const std::size_t size = std::max<std::size_t>(node.size, 4096);
  if (size > room) return false;
  room -= size;
  entries.emplace_back(path, node);
  return std::ranges::all_of(
      node.is_directory() ? tree.list(path) : Listing(), [&](const auto& entry) {
        return list_within(tree, join(path, entry.first), entry.second, room, entries);
      });
}

bool copy_whole(const sys::Path& origin, const sys::Path& target) try {
  const Subtree source(origin.parent_path());
  const std::string name = origin.filename();
  std::size_t room = config::limits::fork_shared_bytes;
  Entries entries;
  if (!list_within(source, name, source.at(name), room, entries)) return false;
  const auto is_instruction = [&](const auto& entry) {
    return entry.second.is_directory() ||
           sys::lowercase(entry.first == name ? target.native() : entry.first).ends_with(".md");
  };
  if (!std::ranges::all_of(entries, is_instruction)) return false;
  for (const auto& [path, node] : entries) {
    const sys::Path copied = target.native() + path.substr(name.size());
    const std::string content =
        source.content(path, node, config::limits::fork_shared_bytes).value_or("");
    if (node.is_file()) write_new_file(copied, content, node.permissions() | S_IWUSR);
    if ((node.is_directory() && ::mkdir(copied.c_str(), node.permissions() | S_IRWXU) < 0) ||
        (node.is_link() && ::symlink(content.c_str(), copied.c_str()) < 0))
      sys::throw_errno("cannot create " + copied.native());
  }
  return true;
} catch (const sys::Error&) {
  // What cannot be copied whole stays the read-only mount that other runs have.
  sys::remove_tree(target);
  return false;
}

}  // namespace

SharedSettings copy_shared_settings(const Layer& home, SharedSettings wanted) {
  sys::remove_tree(home.lower());
  if (wanted.empty()) return {};
  const Subtree model(home.host);
  std::erase_if(wanted, [&](const auto& entry) {
    make_directories_like(model, home.lower(), parent_of(entry.first));
    return !copy_whole(entry.second, home.lower() / entry.first);
  });
  std::string text;
  for (const auto& [path, origin] : wanted) text += path + '\0' + origin.native() + '\0';
  sys::replace_file(home.directory / "shared", text, 0600, sys::Links::refuse);
  return wanted;
}

SharedSettings shared_settings(const Layer& layer) {
  if (::access(layer.lower().c_str(), F_OK) < 0) return {};
  const std::string text =
      sys::read_file(layer.directory / "shared", config::limits::config_bytes, sys::Links::refuse)
          .value_or("");
  const auto fields = sys::split(text, '\0');
  SharedSettings settings;
  for (std::size_t at = 0; at + 2 < fields.size(); at += 2)
    settings.emplace(fields[at], fields[at + 1]);
  return settings;
}

sys::Path origin_of(const SharedSettings& settings, const std::string& path) {
  for (const auto& [shared, origin] : settings) {
    if (is_within(path, shared)) return origin.native() + path.substr(shared.size());
  }
  return {};
}

}  // namespace devbox::workspace::fork
