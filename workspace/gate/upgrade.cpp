#include "workspace/gate/upgrade.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/held.hpp"
#include "workspace/gate/services.hpp"
#include "workspace/gate/summary.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;
using Lines = std::vector<std::string>;

/// Each run has left two empty fields, a count, and its lines.
void take_notices(const Path& file, Lines& lines) {
  const std::string bytes = read_own_file(file);
  for (sys::FieldReader in{bytes}; in.has_more() && in.text().empty() && in.text().empty();) {
    for (auto count = in.number(); count > 0 && !in.damaged; --count) {
      if (const std::string_view line = in.text(); !in.damaged) lines.emplace_back(line);
    }
  }
  ::unlink(file.c_str());
}

std::optional<git::Repository> repository_around(const Path& path) {
  for (Path at = path.parent_path(); at.has_relative_path(); at = at.parent_path()) {
    if (auto repository = git::find_repository(at)) return repository;
  }
  return std::nullopt;
}

/// The name of a fork with its own version of git's index, or nothing.
std::string fork_with_index(const Path& state) {
  for (const Path& fork : sys::children_of(state / "forks")) {
    for (const Path& layer : sys::children_of(fork)) {
      if (sys::is_present(layer / "upper/.git/index") || sys::is_present(layer / "upper/worktrees"))
        return fork.filename();
    }
  }
  return {};
}

/// The marks kept git from seeing that the host lacks a guarded file's newer version.
void clear_marks(const Plan& plan, std::span<const Path> writable, const Path& file, Lines& lines) {
  const std::string bytes = read_own_file(file);
  sys::FieldReader in{bytes};
  if (in.text() != "devbox withheld 1" && !bytes.empty()) return;
  // Its index has the marks too, and would be in conflict with a changed one.
  const std::string fork = fork_with_index(plan.state);
  bool done = fork.empty();
  while (in.has_more()) {
    const Path path = in.text();
    in.text();
    const auto repository = repository_around(path);
    if (!repository) continue;
    const std::string name = short_name(path, plan.locations);
    if (!fork.empty()) {
      lines.push_back(fmt::format("git status overlooks {} until the fork {} is applied or removed",
                                  name, fork));
      continue;
    }
    if (!git::clear_marks(*repository, writable, path.lexically_relative(repository->work_tree),
                          plan.state / ("index-" + plan.run))) {
      done = false;
      continue;
    }
    lines.push_back(fmt::format(
        "git status now shows {}, whose newer version was kept from the host; to review "
        "that: git diff -R -- {}",
        name, sys::shell_word(name)));
  }
  if (done) ::unlink(file.c_str());
}

void hold_local_settings(const Plan& plan, const Path& copy) {
  const Path path = plan.locations.project / ".claude/settings.local.json";
  // It stood there for the copy to be mounted on.
  if (const Snapshot placeholder = Snapshot::of(path); placeholder.content == "{  }\n")
    replace(path, placeholder, {});
  if (!Snapshot::glance(path.parent_path()).exists()) ::mkdir(path.parent_path().c_str(), 0755);
  HeldChanges held(plan.state, "claude");
  held.put({path, S_IFREG | 0644, std::make_shared<const std::string>(read_own_file(copy)),
            time_now(), Snapshot::glance(path).stamp()});
  held.save(path);
  ::unlink(copy.c_str());
}

}  // namespace

std::vector<std::string> upgrade_state(const Plan& plan, std::span<const Path> writable) {
  Lines lines;
  if (const Path file = plan.state / "untold"; sys::is_present(file)) take_notices(file, lines);
  if (const Path file = plan.state / "withheld"; sys::is_present(file))
    clear_marks(plan, writable, file, lines);
  if (const Path copy = plan.state / "claude-settings.local.json"; sys::is_present(copy))
    hold_local_settings(plan, copy);
  return lines;
}

}  // namespace devbox::workspace
