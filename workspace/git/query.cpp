#include "workspace/git/query.hpp"

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/git/confined_git.hpp"
#include "workspace/git/lock_file.hpp"

namespace devbox::workspace::git {
namespace {

using sys::Path;

std::string read_index(const Path& file) {
  return sys::read_file(file, config::limits::git_answer_bytes, sys::Links::refuse).value_or("");
}

/// git gets a repository of devbox's making, with nothing of the real one but its objects and
/// `index`.
ConfinedGit git_with(const Repository& repository, std::span<const Path> writable,
                     std::string index) {
  ConfinedGit git(writable);
  git.put("/git/HEAD", "ref: refs/heads/none\n")
      .put("/git/config", format_settings(repository.common, false))
      .put("/git/index", std::move(index))
      .show(repository.common / "objects", "/git/objects");
  // A split index keeps most of its entries in another file (gitformat-index(5)).
  for (const Path& part : sys::children_of(repository.directory)) {
    if (part.filename().native().starts_with("sharedindex."))
      git.show(part, "/git" / part.filename());
  }
  return git;
}

std::string output_of(sys::Captured result) {
  if (result.status != 0) throw sys::Error("git cannot read the repository");
  return std::move(result.output);
}

}  // namespace

std::optional<Tracked> tracked_files(const Repository& repository,
                                     std::span<const Path> writable) try {
  const std::string index = read_index(repository.directory / "index");
  if (index.empty()) return Tracked();
  return parse_tracked(
      output_of(git_with(repository, writable, index).run({"ls-files", "--stage", "-z"})));
} catch (const std::runtime_error&) {
  return std::nullopt;
}

bool have_same_entries(const Repository& repository, std::span<const Path> writable,
                       const Path& first, const Path& second) try {
  const auto list = [&](const Path& file) {
    return output_of(
        git_with(repository, writable, read_index(file)).run({"ls-files", "--stage", "-v", "-z"}));
  };
  return list(first) == list(second);
} catch (const std::runtime_error&) {
  return false;
}

Tracked parse_tracked(std::string_view listing) {
  Tracked tracked;
  for (const std::string_view line : sys::split(listing, '\0')) {
    // "MODE ID STAGE\tNAME" (git-ls-files(1)).
    const std::size_t tab = line.find('\t');
    const auto fields = sys::split(line.substr(0, tab), ' ');
    if (tab != line.npos && fields.size() == 3)
      tracked.emplace_hint(tracked.end(), line.substr(tab + 1), fields[1]);
  }
  return tracked;
}

std::map<std::string, std::string> read_blobs(const Repository& repository,
                                              std::span<const Path> writable,
                                              const std::vector<std::string>& ids) try {
  std::string questions;
  for (const std::string& id : ids) {
    if (id.find_first_not_of("0123456789abcdef") == id.npos) questions += id + '\n';
  }
  if (questions.empty()) return {};
  const std::string answers =
      output_of(git_with(repository, writable, {}).run({"cat-file", "--batch"}, questions));
  std::map<std::string, std::string> found;
  for (std::string_view rest = answers; rest.find('\n') != rest.npos;) {
    // "ID TYPE SIZE\nCONTENT\n", or "ID missing\n" (git-cat-file(1)).
    const auto head = sys::split(rest.substr(0, rest.find('\n')), ' ');
    rest.remove_prefix(rest.find('\n') + 1);
    const auto size = head.size() == 3 ? sys::parse_number(head[2]) : std::nullopt;
    if (!size) continue;
    if (*size >= rest.size()) break;
    if (head[1] == "blob") found[std::string(head[0])] = rest.substr(0, *size);
    rest.remove_prefix(*size + 1);
  }
  return found;
} catch (const std::runtime_error&) {
  return {};
}

bool clear_marks(const Repository& repository, std::span<const Path> writable,
                 const std::string& name, const Path& scratch) try {
  const Path file = repository.directory / "index";
  const LockFile lock(file);
  const auto tracked = lock ? tracked_files(repository, writable) : std::nullopt;
  if (!tracked || !tracked->contains(name)) return tracked.has_value();
  sys::make_private_directories(scratch);
  sys::replace_file(scratch / "index", read_index(file), 0600, sys::Links::follow);
  ConfinedGit git = git_with(repository, writable, {});
  git.let_write(sys::ResolvedPath::of(scratch).end, "/scratch")
      .set("GIT_INDEX_FILE", "/scratch/index");
  // git changes one kind of mark at a time.
  for (const char* mark : {"--no-skip-worktree", "--no-assume-unchanged"})
    output_of(git.run({"update-index", "--no-split-index", mark, "--", name}));
  const std::string bytes = read_index(scratch / "index");
  sys::remove_tree(scratch);
  // git distrusts the entries that are as new as the index, and must go on doing so.
  const auto written = last_write_time(file);
  sys::replace_file(file, bytes, 0644, sys::Links::refuse);
  last_write_time(file, written);
  return true;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace devbox::workspace::git
