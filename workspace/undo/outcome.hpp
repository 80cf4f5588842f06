#pragma once

#include <map>
#include <set>

#include "workspace/gate/disk.hpp"
#include "workspace/undo/steps.hpp"

namespace devbox::workspace::undo {

/// The host's files as they will be once the steps without an obstacle are taken.
class Outcome final : public Disk {
 public:
  /// Both must outlive it.
  Outcome(const RunRecord& record, const std::vector<Step>& steps);

  bool changes(const sys::Path& path) const { return steps_.contains(path.native()); }
  /// The names that change, or lead to one that does, by their directories.
  const std::map<sys::Path, std::set<std::string>>& names() const { return names_; }

  Snapshot file(const sys::Path& path) const override;
  mode_t mode(const sys::Path& path) const override;
  std::optional<std::string> text(const sys::Path& path) const override;
  sys::ResolvedPath resolve(const sys::Path& path) const override;
  void list(const sys::Path& directory,
            const std::function<void(const DirectoryEntry&)>& visit) const override;

 private:
  const RunRecord& record_;
  std::map<std::string_view, const Step*> steps_;
  std::map<sys::Path, std::set<std::string>> names_;
};

}  // namespace devbox::workspace::undo
