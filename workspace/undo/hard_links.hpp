#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "workspace/undo/old_content.hpp"

namespace devbox::workspace::undo {

/// Finds the names of files that have several. That takes one walk, which waits until it is needed.
class HardLinks {
 public:
  using Covers = std::function<bool(std::string_view directory)>;

  HardLinks(const std::vector<sys::Path>& roots, Covers covers)
      : waiting_(roots.begin(), roots.end()), covers_(std::move(covers)) {}

  /// Those names from the walk that the file with this `key_of` still has. Throws `Unfinished`
  /// after `until`.
  std::vector<std::string> names_of(std::uint64_t key, OldContent::Clock::time_point until);

 private:
  void visit(const std::string& directory);

  std::vector<std::string> waiting_;
  Covers covers_;
  std::unordered_multimap<std::uint64_t, std::string> names_;
};

}  // namespace devbox::workspace::undo
