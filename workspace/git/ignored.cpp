#include "workspace/git/ignored.hpp"

#include <fnmatch.h>

#include <ranges>

#include "sys/text.hpp"

namespace devbox::workspace::git {
namespace {

using sys::Path;

bool matches(std::string_view pattern, const Path& relative) {
  if (pattern.ends_with('/')) pattern.remove_suffix(1);
  if (pattern.starts_with("**/")) pattern.remove_prefix(3);
  const Path subject = pattern.find('/') == pattern.npos ? relative.filename() : relative;
  if (pattern.starts_with('/')) pattern.remove_prefix(1);
  return ::fnmatch(std::string(pattern).c_str(), subject.c_str(), FNM_PATHNAME) == 0;
}

/// What the last pattern in `file` that matches says.
std::optional<bool> verdict_of(const Path& file, const Path& relative) {
  const std::string text = read_plain(file).value_or("");
  const auto lines = sys::split(text, '\n');
  for (const std::string_view line : std::views::reverse(lines)) {
    const bool negates = line.starts_with('!');
    if (matches(line.substr(0, line.find_last_not_of(" \r") + 1).substr(negates ? 1 : 0), relative))
      return !negates;
  }
  return std::nullopt;
}

}  // namespace

bool ignores_directory(const Repository& repository, const Path& directory) {
  for (Path at = directory; at != repository.work_tree && at.has_relative_path();) {
    at = at.parent_path();
    if (const auto verdict = verdict_of(at / ".gitignore", directory.lexically_relative(at)))
      return *verdict;
  }
  return verdict_of(repository.common / "info/exclude",
                    directory.lexically_relative(repository.work_tree))
      .value_or(false);
}

}  // namespace devbox::workspace::git
