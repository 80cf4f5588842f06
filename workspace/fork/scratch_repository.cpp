#include "workspace/fork/scratch_repository.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "config/locations.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::workspace::fork {
namespace {

using sys::Path;

/// A sandbox may have forged the files with which git finds commits and objects faster.
constexpr std::string_view own_settings =
    "[core]\ncommitGraph = false\nmultiPackIndex = false\nuseReplaceRefs = false\n"
    "logAllRefUpdates = true\n[fastimport]\nunpackLimit = 0\n";

std::string output_of(sys::Captured result) {
  if (result.status != 0) {
    const std::string_view said = sys::trim(result.errors);
    throw sys::Error(fmt::format("git says: {:.300}", said.substr(0, said.find("\n\n"))));
  }
  return std::move(result.output);
}

std::string line_of(sys::Captured result) {
  std::string output = output_of(std::move(result));
  if (output.ends_with('\n')) output.pop_back();
  return output;
}

/// For the commands that exit with 1 if there is no answer.
std::string line_if_any(sys::Captured result) {
  return result.status == 1 ? "" : line_of(std::move(result));
}

std::string settings_for(const Path& common, bool reftable) {
  return git::format_settings(common, reftable) + std::string(own_settings);
}

Path inside(const Path& root, const std::string& path) { return path.empty() ? root : root / path; }

}  // namespace

std::string References::id_of(const std::string& name) const {
  const auto found = ids.find(name);
  return found != ids.end() ? found->second : "";
}

ScratchRepository::ScratchRepository(const Layer& layer, const GitDirectory& directory,
                                     std::span<const Path> writable, const std::string& attributes)
    : common_(inside(layer.host, directory.common)),
      own_(inside(layer.host, directory.own)),
      root_(layer.directory / ("merge-" + config::new_run_id())),
      git_(git::ConfinedGit::newest(writable)) {
  for (const char* name : {"git/objects", "git/refs", "git/info", "kept/upper/objects"})
    sys::make_private_directories(root_ / name);
  write_new_file(root_ / "git/HEAD", "ref: refs/heads/none\n", 0600);
  write_new_file(root_ / "git/config", settings_for(common_, false), 0600);
  write_new_file(root_ / "git/info/attributes", attributes, 0600);
  write_new_file(root_ / "git/shallow", git::read_plain(common_ / "shallow").value_or(""), 0600);
  git_.let_write(root_, "/scratch")
      .show(common_ / "objects", "/host-objects")
      .show(inside(layer.upper(), directory.common) / "objects", "/fork-objects")
      .set("GIT_DIR", "/scratch/git")
      .set("GIT_COMMITTER_NAME", "devbox")
      .set("GIT_COMMITTER_EMAIL", "")
      .set("GIT_ALTERNATE_OBJECT_DIRECTORIES",
           sys::is_present(inside(layer.upper(), directory.common) / "objects")
               ? "/host-objects:/fork-objects:/scratch/kept/upper/objects"
               : "/host-objects");
}

ScratchRepository::~ScratchRepository() {
  try {
    sys::remove_tree(root_);
  } catch (const sys::Error&) {
    return;  // It goes with the fork.
  }
}

References ScratchRepository::read(const GitState& state) {
  const std::string name = std::to_string(++states_);
  const Path own = state.write_repository(root_ / name);
  write_new_file(root_ / name / "config", settings_for(common_, state.is_reftable()), 0600);
  git::ConfinedGit git = git_;
  git.set("GIT_DIR", "/scratch" / (name / own)).set("GIT_OBJECT_DIRECTORY", "/scratch/git/objects");

  References found;
  const std::string listing =
      output_of(git.run({"for-each-ref", "--format=%(objectname) %(refname) %(symref)"}));
  for (const std::string_view line : sys::split(listing, '\n')) {
    const auto fields = sys::split(line, ' ');
    if (fields.size() == 3 && fields[2].empty()) found.ids.emplace(fields[1], fields[0]);
  }
  found.branch = line_if_any(git.run({"symbolic-ref", "-q", "HEAD"}));
  found.head = found.branch.empty()
                   ? line_if_any(git.run({"rev-parse", "-q", "--verify", "HEAD^{commit}"}))
                   : found.id_of(found.branch);
  if (found.ids.erase("refs/stash") == 0) return found;
  const std::string stashes = line_of(git.run({"log", "-g", "--format=%H %s", "refs/stash", "--"}));
  for (const std::string_view line : sys::split(stashes, '\n')) {
    if (const std::size_t space = line.find(' '); space != line.npos)
      found.stashes.emplace(found.stashes.begin(), line.substr(0, space), line.substr(space + 1));
  }
  return found;
}

std::string ScratchRepository::ask(const std::vector<std::string>& arguments,
                                   std::string_view input) const {
  return line_of(git_.run(arguments, input));
}

bool ScratchRepository::is_ancestor(const std::string& older, const std::string& newer) const {
  if (older.empty() || older == newer) return true;
  return !newer.empty() && git_.run({"merge-base", "--is-ancestor", older, newer}).status == 0;
}

std::string ScratchRepository::merge_base(const std::string& left, const std::string& right) const {
  return left.empty() || right.empty() ? "" : line_if_any(git_.run({"merge-base", left, right}));
}

std::string ScratchRepository::tree_of(const std::string& commit) const {
  return commit.empty() ? ask({"hash-object", "-t", "tree", "--stdin"}) : commit;
}

TreeDiff ScratchRepository::diff(const std::string& from, const std::string& to) const {
  if (from == to) return {};
  const std::string listing = ask({"diff-tree", "-r", "-z", tree_of(from), tree_of(to)});
  const auto fields = sys::split(listing, '\0');
  TreeDiff found;
  for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
    // ":MODE MODE ID ID STATUS", and then the path (git-diff-tree(1)).
    const auto words = sys::split(fields[at].substr(1), ' ');
    const auto entry = [&](std::size_t side) {
      const auto mode = static_cast<mode_t>(sys::parse_number(words.at(side), 8).value_or(0));
      return TreeEntry{mode, mode != 0 ? std::string(words.at(side + 2)) : ""};
    };
    found.emplace(fields[at + 1], std::pair(entry(0), entry(1)));
  }
  return found;
}

std::string ScratchRepository::blob(const std::string& id) const {
  return output_of(git_.run({"cat-file", "blob", id}));
}

git::ConfinedGit ScratchRepository::git_for_host() const {
  return git::ConfinedGit(git_).set("GIT_OBJECT_DIRECTORY", "/scratch/kept/upper/objects");
}

TreeMerge ScratchRepository::merge(const std::string& left, const std::string& right,
                                   bool for_host) const {
  const sys::Captured result =
      (for_host ? git_for_host() : git_)
          .run({"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", left, right});
  const auto fields = sys::split(result.output, '\0');
  if (result.status > 1 || fields.size() < 2) return {};
  return {std::string(fields.front()), result.status == 0, {fields.begin() + 1, fields.end() - 1}};
}

std::string ScratchRepository::commit(const std::string& tree, const std::string& first,
                                      const std::string& last, const std::string& message) const {
  git::ConfinedGit git = git_for_host();
  const std::string name = ask({"log", "-1", "--format=%cn", last, "--"});
  const std::string address = ask({"log", "-1", "--format=%ce", last, "--"});
  for (const std::string role : {"GIT_AUTHOR_", "GIT_COMMITTER_"})
    git.set(role + "NAME", name).set(role + "EMAIL", address);
  return line_of(git.run({"commit-tree", "-p", first, "-p", last, tree}, message + '\n'));
}

git::ConfinedGit ScratchRepository::git_on_host(bool writes) const {
  git::ConfinedGit git = git_;
  const Path root = "/host";
  const Path own = root / own_.lexically_relative(common_);
  writes ? git.let_write(common_, root) : git.show(common_, root);
  git.put(root / "config", settings_for(common_, sys::is_present(common_ / "reftable/tables.list")))
      .set("GIT_DIR", own.lexically_normal());
  if (own_ != common_) git.put(own / "commondir", "../..\n");
  // The host's references must name nothing that the host lacks.
  if (writes) git.set("GIT_ALTERNATE_OBJECT_DIRECTORIES", "");
  return git;
}

bool ScratchRepository::index_can_move(const std::string& from, const std::string& to) const {
  sys::remove_tree(root_ / "index");
  const auto index =
      sys::read_file(own_ / "index", config::limits::fork_git_state_bytes, sys::Links::refuse);
  if (index) write_new_file(root_ / "index", *index, 0600);
  return git_on_host(false)
             .set("GIT_INDEX_FILE", "/scratch/index")
             .run({"read-tree", "-n", "-i", "-m", tree_of(from), tree_of(to)})
             .status == 0;
}

void ScratchRepository::move_index(const std::string& from, const std::string& to) const {
  change_host({"read-tree", "-i", "-m", tree_of(from), tree_of(to)});
}

void ScratchRepository::change_host(const std::vector<std::string>& arguments,
                                    std::string_view input) const {
  output_of(git_on_host(true).run(arguments, input));
}

}  // namespace devbox::workspace::fork
