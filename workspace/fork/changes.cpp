#include "workspace/fork/changes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <unordered_map>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "workspace/fork/shared_settings.hpp"

namespace devbox::workspace::fork {
namespace {

bool has_mode(const Node& node, mode_t mode) {
  constexpr mode_t compared = S_IFMT | ACCESSPERMS;
  return node.is_link() ? S_ISLNK(mode) : (node.mode & compared) == (mode & compared);
}

bool same_bytes(int left, int right) {
  std::array<std::array<char, 64 << 10>, 2> blocks;
  for (off_t at = 0;;) {
    const ssize_t size = ::pread(left, blocks[0].data(), blocks[0].size(), at);
    if (size < 0 || ::pread(right, blocks[1].data(), blocks[1].size(), at) != size) return false;
    if (size == 0) return true;
    if (std::memcmp(&blocks[0], &blocks[1], static_cast<std::size_t>(size)) != 0) return false;
    at += size;
  }
}

class Walk {
 public:
  explicit Walk(Comparison& result)
      : upper_(result.upper),
        host_(result.host),
        base_(result.base),
        changes_(result.changes),
        copies_(result.copies),
        only_shared_(result.layer.kind == Layer::Kind::shared),
        shared_(shared_settings(result.layer)) {}

  /// `opaque` says that the fork does not see the host's entries of `directory`.
  void compare_entries(const std::string& directory, bool on_host, bool opaque) {
    const Listing ours = upper_.list(directory);
    for (const auto& [name, node] : opaque&& on_host ? host_.list(directory) : Listing()) {
      if (!ours.contains(name) && admits(join(directory, name)))
        remove(join(directory, name), node);
    }
    for (const auto& [name, node] : ours) {
      const std::string path = join(directory, name);
      if (!admits(path)) continue;
      Node theirs = on_host ? host_.at(path) : Node();
      if (!node.whiteout && !node.is_directory() && is_as_seen(upper_, path, node)) continue;
      if (theirs && (node.whiteout || node.is_directory() != theirs.is_directory())) {
        remove(path, std::exchange(theirs, {}));
      }
      if (theirs && !theirs.is_directory()) copies_.push_back(path);
      if (node.is_directory()) {
        compare_directory(path, node, theirs, opaque || upper_.is_opaque(path));
      } else if (!node.whiteout && !is_equal(path, node, theirs)) {
        const bool conflict = theirs ? !is_as_seen(host_, path, theirs) : has_gone(path, node);
        changes_.push_back({path, node, theirs, conflict});
      }
    }
  }

 private:
  /// The home and the settings in it have one upper directory.
  bool admits(const std::string& path) const {
    if (!only_shared_) return !shared_.contains(path);
    return std::ranges::any_of(shared_, [&](const auto& entry) {
      return is_within(path, entry.first) || is_within(entry.first, path);
    });
  }

  void compare_directory(const std::string& path, const Node& ours, const Node& theirs,
                         bool opaque) {
    const bool gone = !theirs && has_gone(path, ours);
    if (!theirs) {
      changes_.push_back({path, ours, theirs, gone});
    } else if (base_.find(path) != nullptr && !has_mode(ours, theirs.mode) &&
               !is_as_seen(upper_, path, ours) && S_ISDIR(base_.find(path)->mode())) {
      changes_.push_back({path, ours, theirs, !is_as_seen(host_, path, theirs)});
    }
    const std::size_t count = changes_.size();
    compare_entries(path, bool(theirs), opaque);
    // The overlay copies a directory for any change below it, so the copy alone means nothing.
    if (gone && changes_.size() == count) changes_.pop_back();
  }

  void remove(const std::string& path, const Node& theirs) {
    for (const auto& [name, node] : theirs.is_directory() ? host_.list(path) : Listing()) {
      remove(join(path, name), node);
    }
    changes_.push_back({path, {}, theirs, !is_as_seen(host_, path, theirs)});
  }

  /// Whether the host has deleted what the fork went on to change. If the fork put another kind of
  /// thing there, both have deleted it.
  bool has_gone(const std::string& path, const Node& ours) const {
    const Seen* seen = base_.find(path);
    return seen != nullptr && S_ISDIR(seen->mode()) == ours.is_directory();
  }

  bool is_as_seen(const Subtree& tree, const std::string& path, const Node& node) const {
    const Seen* seen = base_.find(path);
    if (seen == nullptr || !has_mode(node, seen->mode())) return false;
    return node.is_directory() || (&tree == &host_ && node.stamp() == seen->stamp) ||
           (!seen->digest.empty() && digest_of(tree, path, node) == seen->digest);
  }

  bool is_equal(const std::string& path, const Node& ours, const Node& theirs) const {
    if (!has_mode(ours, theirs.mode) || ours.size != theirs.size) return false;
    if (ours.is_file())
      return same_bytes(upper_.open_file(path).get(), host_.open_file(path).get());
    return upper_.content(path, ours, PATH_MAX) == host_.content(path, theirs, PATH_MAX);
  }

  const Subtree& upper_;
  const Subtree& host_;
  const Base& base_;
  std::vector<Change>& changes_;
  std::vector<std::string>& copies_;
  const bool only_shared_;
  const SharedSettings shared_;
};

}  // namespace

void Change::leave_out(std::string reason) {
  objection = std::move(reason);
  redundant = true;
  conflict = gated = passes = false;
}

Comparison::Comparison(Layer compared)
    : layer(std::move(compared)),
      upper(layer.upper()),
      host(layer.host),
      base(layer.kind == Layer::Kind::shared ? layer.directory / "no-base" : layer.base()) {
  Walk(*this).compare_entries("", true, false);
}

std::vector<Comparison> compare(const Fork& fork) {
  std::vector<Comparison> comparisons;
  for (const Layer& layer : fork.layers()) {
    comparisons.emplace_back(layer);
    if (!shared_settings(layer).empty())
      comparisons.emplace_back(Layer{Layer::Kind::shared, layer.lower(), layer.directory});
  }
  return comparisons;
}

std::optional<std::string> Comparison::content_of(const Change& change, std::size_t limit) const {
  return change.merged ? change.merged : upper.content(change.path, change.ours, limit);
}

void Comparison::leave_out_empty_directories() {
  // For each directory, the objection to all that is added in it, or none.
  std::unordered_map<std::string, std::string> objections;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (change->is_deletion()) continue;
    if (const auto inner = objections.find(change->path);
        change->is_addition() && inner != objections.end() && !inner->second.empty())
      change->leave_out(inner->second);
    const auto outer = objections.try_emplace(parent_of(change->path), change->objection).first;
    if (!change->redundant) outer->second.clear();
  }
}

void Comparison::spread_blocks() {
  std::unordered_map<std::string, const Change*> staying;
  std::unordered_map<std::string, const Change*> not_made;
  const auto inherit = [](Change& change, const auto& causes, const std::string& path) {
    const auto cause = causes.find(path);
    if (cause == causes.end()) return;
    // The gate takes neither a new directory nor a large file.
    const bool first = change.objection.empty() && !change.ours.is_directory() &&
                       change.ours.size <= config::limits::checked_file_bytes;
    change.gated = (first || change.gated) && cause->second->gated;
    change.passes = (first || change.passes) && cause->second->passes;
    if (change.objection.empty()) change.objection = cause->second->objection;
    change.conflict = change.conflict || cause->second->conflict;
  };
  for (Change& change : changes) {
    if (change.is_deletion() || change.is_addition()) inherit(change, staying, change.path);
    if (change.is_addition()) inherit(change, not_made, parent_of(change.path));
    if (!change.is_blocked()) continue;
    if (change.is_addition()) not_made.emplace(change.path, &change);
    if (change.is_deletion()) {
      staying.emplace(change.path, &change);
      staying.emplace(parent_of(change.path), &change);
    }
  }
}

}  // namespace devbox::workspace::fork
