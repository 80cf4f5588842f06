#include "workspace/git/confined_git.hpp"

#include <cstdlib>
#include <cstring>
#include <set>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace::git {

using sys::Path;

ConfinedGit::ConfinedGit(std::span<const Path> writable)
    : ConfinedGit(writable, sys::find_host_program("git", writable)) {}

ConfinedGit ConfinedGit::newest(std::span<const Path> writable) {
  ConfinedGit best(writable);
  std::set<Path> tried{best.git_};
  const char* search = std::getenv("PATH");
  for (const std::string_view directory : sys::split(search != nullptr ? search : "", ':')) {
    const auto git = directory.starts_with('/')
                         ? sys::find_host_program((Path(directory) / "git").native(), writable)
                         : std::nullopt;
    if (!git || !tried.insert(*git).second) continue;
    ConfinedGit other(writable, git);
    const sys::Captured version = other.run({"version"});
    if (version.status == 0 &&
        ::strverscmp(version.output.c_str(), best.run({"version"}).output.c_str()) > 0)
      best = std::move(other);
  }
  return best;
}

ConfinedGit::ConfinedGit(std::span<const Path> writable, const std::optional<Path>& git) {
  const auto bwrap = sys::find_host_program("bwrap", writable);
  if (!bwrap || !git) throw sys::Error("git is not installed");
  bwrap_ = *bwrap;
  git_ = *git;
  for (const Path& path :
       {Path("/usr"), Path("/lib"), Path("/lib64"), Path("/bin"), Path("/nix/store"),
        Path("/gnu/store"), git_.parent_path().parent_path() / "lib", git_}) {
    layout_.insert(layout_.end(), {"--ro-bind-try", path, path});
  }
  // A relocatable git finds its libraries through /proc.
  layout_.insert(layout_.end(), {"--dev", "/dev", "--proc", "/proc", "--dir", "/git/refs"});
}

ConfinedGit& ConfinedGit::show(const Path& source, const Path& target) {
  if (sys::ResolvedPath::of(source).links.empty())
    layout_.insert(layout_.end(), {"--ro-bind-try", source, target});
  return *this;
}

ConfinedGit& ConfinedGit::let_write(const Path& source, const Path& target) {
  if (!sys::ResolvedPath::of(source).links.empty())
    throw sys::Error(source.native() + " is reached through a link");
  layout_.insert(layout_.end(), {"--bind", source, target});
  return *this;
}

ConfinedGit& ConfinedGit::put(const Path& target, std::string content) {
  constexpr std::size_t first_descriptor = 3;
  layout_.insert(layout_.end(),
                 {"--ro-bind-data", std::to_string(first_descriptor + files_.size()), target});
  files_.push_back(std::move(content));
  return *this;
}

ConfinedGit& ConfinedGit::set(const std::string& variable, const std::string& value) {
  layout_.insert(layout_.end(), {"--setenv", variable, value});
  return *this;
}

sys::Captured ConfinedGit::run(const std::vector<std::string>& arguments,
                               std::string_view input) const {
  std::vector<sys::Descriptor> open;
  sys::Spawn call{.program = bwrap_,
                  .arguments = {"bwrap", "--unshare-all", "--die-with-parent", "--new-session",
                                "--cap-drop", "ALL"},
                  .environment = {"GIT_ALLOW_PROTOCOL=none", "GIT_DIR=/git", "GIT_WORK_TREE=/"},
                  .descriptors = {open.emplace_back(sys::memory_file(input)).get(), -1, -1}};
  for (const std::string& content : files_)
    call.descriptors.push_back(open.emplace_back(sys::memory_file(content)).get());
  call.arguments.insert(call.arguments.end(), layout_.begin(), layout_.end());
  call.arguments.insert(call.arguments.end(), {"--", git_, "-c", "core.hooksPath=/dev/null"});
  call.arguments.insert(call.arguments.end(), arguments.begin(), arguments.end());
  return sys::capture(call, config::limits::git_answer_time, config::limits::git_answer_bytes);
}

std::string format_settings(const Path& common, bool reftable) {
  const auto config = parse_config(read_plain(common / "config").value_or(""));
  std::string text = "[core]\nrepositoryformatversion = 1\n[extensions]\n";
  if (config && last_value(*config, "extensions.objectformat") == "sha256")
    text += "objectformat = sha256\n";
  return reftable ? text + "refstorage = reftable\n" : text;
}

}  // namespace devbox::workspace::git
