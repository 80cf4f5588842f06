#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workspace/git/repository.hpp"

/// What only git itself can say of a repository. That may be hostile, so git runs in a sandbox of
/// its own, with a time limit, and sees the index and the objects alone. No program is taken from
/// below `writable`.
namespace devbox::workspace::git {

/// The id of each file in the index, by its name in the work tree.
using Tracked = std::map<std::string, std::string>;

/// Nothing if git fails.
std::optional<Tracked> tracked_files(const Repository& repository,
                                     std::span<const sys::Path> writable);

/// Whether two index files have the same entries, whatever they cache. False if git fails.
bool have_same_entries(const Repository& repository, std::span<const sys::Path> writable,
                       const sys::Path& first, const sys::Path& second);

/// For the output of `git ls-files --stage -z`. In a conflict, the first stage counts.
Tracked parse_tracked(std::string_view listing);

/// The content of those of `ids` that git can give.
std::map<std::string, std::string> read_blobs(const Repository& repository,
                                              std::span<const sys::Path> writable,
                                              const std::vector<std::string>& ids);

/// Takes `skip-worktree` and `assume-unchanged` off the index's entry for `name`. git works on a
/// copy in `scratch`, a free path out of any sandbox's reach. False if that has to be tried again.
bool clear_marks(const Repository& repository, std::span<const sys::Path> writable,
                 const std::string& name, const sys::Path& scratch);

}  // namespace devbox::workspace::git
