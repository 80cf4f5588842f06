#pragma once

#include <span>
#include <string>
#include <vector>

#include "sys/process.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::workspace::git {

/// git in a sandbox of its own, with a time limit. It has the system's programs, and of a
/// repository only what it is given: the real settings and hooks could name a program.
class ConfinedGit {
 public:
  /// No program is taken from below `writable`. Throws if git is missing.
  explicit ConfinedGit(std::span<const sys::Path> writable);
  /// With the latest of the gits on `PATH` that works in there. A user's own may be the only one
  /// that knows the format of their references.
  static ConfinedGit newest(std::span<const sys::Path> writable);

  /// Read-only. A `source` that is missing, or is reached through a link, is left out.
  ConfinedGit& show(const sys::Path& source, const sys::Path& target);
  ConfinedGit& let_write(const sys::Path& source, const sys::Path& target);
  /// A read-only file, over whatever is there.
  ConfinedGit& put(const sys::Path& target, std::string content);
  ConfinedGit& set(const std::string& variable, const std::string& value);

  sys::Captured run(const std::vector<std::string>& arguments, std::string_view input = {}) const;

 private:
  ConfinedGit(std::span<const sys::Path> writable, const std::optional<sys::Path>& git);

  sys::Path bwrap_;
  sys::Path git_;
  std::vector<std::string> layout_;
  std::vector<std::string> files_;
};

/// Settings with which git can read the objects in `common`, and keeps references in this format.
std::string format_settings(const sys::Path& common, bool reftable);

}  // namespace devbox::workspace::git
