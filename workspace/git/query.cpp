#include "workspace/git/query.hpp"

#include <array>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/lock_file.hpp"

namespace devbox::workspace::git {
namespace {

using sys::Path;

std::string bare_settings(const Repository& repository) {
  const auto config = parse_config(read_plain(repository.common / "config").value_or(""));
  const bool sha256 = config && last_value(*config, "extensions.objectformat") == "sha256";
  return sha256 ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" : "";
}

std::string read_index(const Repository& repository) {
  return sys::read_file(repository.directory / "index", config::limits::git_answer_bytes,
                        sys::Links::refuse)
      .value_or("");
}

/// git gets a repository of devbox's making, with nothing of the real one but its objects and
/// `index`. The real settings could name a program, which would find no mask here. Throws.
std::string run_git(const Repository& repository, std::span<const Path> writable,
                    const std::vector<std::string>& arguments, std::string_view input,
                    std::string_view index, const std::vector<std::string>& layout = {}) {
  const auto bwrap = sys::find_host_program("bwrap", writable);
  const auto git = sys::find_host_program("git", writable);
  if (!bwrap || !git) throw sys::Error("git is not installed");
  const std::array files{sys::memory_file(input), sys::memory_file("ref: refs/heads/none\n"),
                         sys::memory_file(bare_settings(repository)), sys::memory_file(index)};
  sys::Spawn call{.program = *bwrap,
                  .arguments = {"bwrap", "--unshare-all", "--die-with-parent", "--new-session",
                                "--cap-drop", "ALL", "--dev", "/dev", "--dir", "/git/refs"},
                  .environment = {"GIT_ALLOW_PROTOCOL=none"},
                  .descriptors = {files[0].get(), -1, -1}};
  const auto add = [&](std::initializer_list<std::string> words) {
    call.arguments.insert(call.arguments.end(), words);
  };
  for (const char* name : {"/git/HEAD", "/git/config", "/git/index"}) {
    add({"--file", std::to_string(call.descriptors.size()), name});
    call.descriptors.push_back(files[call.descriptors.size() - 2].get());
  }
  for (const Path& path : {Path("/usr"), Path("/lib"), Path("/lib64"), Path("/nix/store"),
                           Path("/gnu/store"), git->parent_path().parent_path() / "lib", *git}) {
    add({"--ro-bind-try", path, path});
  }
  // A split index keeps most of its entries in another file (gitformat-index(5)).
  for (const Path& part : sys::children_of(repository.directory)) {
    if (part.filename().native().starts_with("sharedindex.") && !is_symlink(part))
      add({"--ro-bind-try", part, "/git" / part.filename()});
  }
  if (const Path objects = repository.common / "objects";
      sys::ResolvedPath::of(objects).links.empty())
    add({"--ro-bind-try", objects, "/git/objects"});
  call.arguments.insert(call.arguments.end(), layout.begin(), layout.end());
  add({"--", *git, "--git-dir", "/git", "--work-tree", "/"});
  call.arguments.insert(call.arguments.end(), arguments.begin(), arguments.end());
  sys::Captured result =
      sys::capture(call, config::limits::git_answer_time, config::limits::git_answer_bytes);
  if (result.status != 0) throw sys::Error("git cannot read " + repository.directory.native());
  return std::move(result.output);
}

}  // namespace

std::optional<Tracked> tracked_files(const Repository& repository,
                                     std::span<const Path> writable) try {
  const std::string index = read_index(repository);
  if (index.empty()) return Tracked();
  return parse_tracked(run_git(repository, writable, {"ls-files", "--stage", "-z"}, {}, index));
} catch (const std::runtime_error&) {
  return std::nullopt;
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
  const std::string answers = run_git(repository, writable, {"cat-file", "--batch"}, questions, {});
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
  sys::replace_file(scratch / "index", read_index(repository), 0600, sys::Links::follow);
  // git changes one kind of mark at a time.
  for (const char* mark : {"--no-skip-worktree", "--no-assume-unchanged"}) {
    run_git(repository, writable, {"update-index", "--no-split-index", mark, "--", name}, {}, {},
            {"--bind", scratch, "/scratch", "--setenv", "GIT_INDEX_FILE", "/scratch/index"});
  }
  const std::string bytes = read_index({{}, scratch});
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
