#include "workspace/gate/directory_move.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "sys/error.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/rules/glob_reach.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

[[noreturn]] void refuse(int error) { throw std::system_error(error, std::generic_category()); }

Path moved(const Path& path, const Path& from, const Path& to) {
  return to.native() + path.native().substr(from.native().size());
}

using Entries = std::vector<std::pair<std::string, unsigned char>>;

/// Another user's closed directory counts as empty, if `may_skip` agrees.
Entries entries_of(
    const Path& directory, const std::function<bool()>& may_skip = [] { return true; }) {
  Entries entries;
  const sys::Descriptor listing = force_listing(directory);
  if (!listing && errno == EPERM) {
    if (!may_skip()) refuse(EPERM);
    return entries;
  }
  const auto add = [&](const DirectoryEntry& entry) {
    entries.emplace_back(entry.name, entry.type);
  };
  if (!listing || !for_each_entry(listing.get(), add)) refuse(errno);
  return entries;
}

void visit_all(Gate& gate, const Path& directory) {
  gate.survey().visit(directory);
  for (const auto& [name, type] : entries_of(directory)) {
    if (type == DT_DIR) visit_all(gate, directory / name);
  }
}

/// The entries of a directory that cannot be searched look absent, and would pass every check.
void require_search(const Path& directory) {
  struct stat status{};
  if (::stat((directory / ".").c_str(), &status) < 0) refuse(errno);
}

/// Apart from those among dependencies, and those in another user's closed directory, through which
/// the user can save nothing.
void add_links(const Path& directory, std::vector<Path>& links) {
  for (const auto& [name, type] : entries_of(directory)) {
    if (type == DT_LNK) {
      require_search(directory);
      links.push_back(directory / name);
    }
    if (type == DT_DIR && !Names::builtin().is_dependency(name)) add_links(directory / name, links);
  }
}

/// Compares the place of each file below a directory with the one that it is to get.
class Comparison {
 public:
  /// With `sheds`, a guarded file stops doing its job even if it is guarded in its new place too.
  explicit Comparison(Gate& gate, bool sheds = false)
      : gate_(gate), sheds_(sheds), links_(gate.stray_links()) {}

  void walk(const Path& from, const Place& before, const Path& to, const Place& after) {
    if (before.writable != after.writable) refuse(EBUSY);
    const Entries entries =
        entries_of(from, [&] { return before == after && are_alike_below(from, to); });
    if (!entries.empty()) require_search(from);
    for (const auto& [name, type] : entries) {
      const Place old = gate_.rules().step(before, from.native(), name);
      const Place next = gate_.rules().step(after, to.native(), name);
      if (type == DT_DIR) {
        walk(from / name, old, to / name, next);
      } else {
        compare(from / name, type, old, next, to / name);
      }
    }
  }

  /// Turns the files that gain a guard into held changes.
  void take_off_host() {
    for (const Path& path : gaining_) {
      const Snapshot file = Snapshot::of(path);
      if (!file.whole) refuse(EXDEV);
      if (gate_.held().find(path) == nullptr) {
        gate_.put(path, gate_.present(path, gate_.place_of(path)).snapshot(path), {});
        gate_.save(path);
      }
      if (!gate_.replace_on_host(path, file, {})) refuse(EBUSY);
    }
  }

  const std::vector<Path>& gaining() const { return gaining_; }

 private:
  /// Whether any name has the same place below both, given that theirs are the same.
  bool are_alike_below(const Path& one, const Path& other) const {
    const Plan& plan = gate_.plan();
    const auto tell_apart = [&](const std::vector<std::string>& globs) {
      return matches_more_below(globs, plan.locations.project, one, other) ||
             matches_more_below(globs, plan.locations.project, other, one);
    };
    return !sheds_ && !tell_apart(plan.hide) && !tell_apart(plan.reveal) &&
           gate_.rules().marks_within(one).empty() && gate_.rules().marks_within(other).empty();
  }

  void compare(const Path& path, unsigned char type, const Place& old, const Place& next,
               const Path& to) {
    const bool moves = path != to;
    // What a package has brought is not the user's own.
    const bool unpacked = old.dependency && !next.dependency;
    const bool gains = type == DT_LNK
                           ? (next.guards_links() && (unpacked || !old.guards_links())) ||
                                 (moves && !links_.admits(to, Snapshot::of(path).content))
                           : (next.guard != Guard::none && (unpacked || next.guard != old.guard)) ||
                                 (next.secret != Secret::none && old.secret == Secret::none);
    const bool unguarded = old.guard != Guard::none && (sheds_ || next.guard != old.guard);
    const bool unmasked =
        old.secret != Secret::none && (next.secret != old.secret || old.hidden != next.hidden);
    if (gains && type != DT_REG && type != DT_LNK) refuse(EPERM);
    if (type == DT_REG && (gains || unmasked) && is_masked(path)) refuse(moves ? EXDEV : EPERM);
    // Nothing looks into a dependency's files.
    if (type == DT_REG && !old.dependency && (next.dependency || gains) && is_foreign_key(path))
      refuse(moves ? EXDEV : EPERM);
    if (unguarded && !old.dependency) refuse(moves ? EXDEV : EPERM);
    if (gains) gaining_.push_back(path);
  }

  bool is_foreign_key(const Path& path) {
    const Snapshot file = Snapshot::of(path, Secrets::key_bytes);
    if (!is_private_key(file.content)) return false;
    gate_.secrets().adopt(file.identity, Secret::opaque);
    return is_masked(path);
  }

  bool is_masked(const Path& path) { return gate_.is_users_secret(path, gate_.place_of(path)); }

  Gate& gate_;
  bool sheds_;
  StrayLinks links_;
  std::vector<Path> gaining_;
};

/// Copies the marks that hold wherever the directory is. False if another would point elsewhere.
bool carry_marks(Gate& gate, const Path& from, const Path& to) {
  const auto marks = gate.rules().marks_within(from);
  // git moves a submodule's `.git` to a name that says nothing.
  if (gate.rules().classify(from).git_directory)
    gate.rules().mark(to, {.git_directory = true, .writable = true});
  for (const auto& [path, meaning] : marks) {
    gate.rules().mark(moved(path, from, to),
                      {.git_directory = meaning.git_directory, .writable = true});
  }
  for (const auto& [target, relative] : gate.survey().leads_from(from)) {
    if (!relative) continue;
    if (const auto mark = marks.find(target); mark != marks.end()) {
      gate.rules().mark(moved(target, from, to), mark->second);
      gate.rules().mark_way_to(moved(target, from, to));
    } else if (from.parent_path() != to.parent_path()) {
      return false;
    }
  }
  return true;
}

/// Whether the files in `directory` act on the one above it, as those in `.vscode` do.
bool serves_parent(Gate& gate, const Path& directory) {
  const Place place = gate.rules().classify(directory);
  return place.git_directory ? gate.vetting().is_projects_git(directory)
                             : place.patterns != 0 || place.programs;
}

std::vector<Path> concealed_below(Gate& gate, const Path& directory) {
  const auto& concealed = gate.secrets().concealed();
  std::vector<Path> paths;
  for (auto at = concealed.upper_bound(directory);
       at != concealed.end() && sys::is_within(at->first, directory); ++at)
    paths.push_back(at->first);
  return paths;
}

/// A secret that git tracks is readable, and must not drop out of git where the index lacks it yet.
void keep_readable(Gate& gate, const Path& directory) {
  for (const Path& path : concealed_below(gate, directory)) {
    const Place place = gate.place_of(path);
    Snapshot file = Snapshot::glance(path);
    if (!file.is_file() || place.secret == Secret::none) continue;
    const Secrets::Sight sight = gate.secrets().show(path, place, file);
    if (sight.kind != Secrets::Sight::Kind::open) continue;
    file.content = *sight.text;
    gate.secrets().note_made(path, place, file);
  }
}

}  // namespace

bool moves_plainly(Gate& gate, const Path& from, const Path& to) {
  const Rules& rules = gate.rules();
  const Place place = rules.classify(from);
  std::vector<Path> links;
  if (!place.dependency) add_links(from, links);
  StrayLinks judge = gate.stray_links();
  for (const Path& link : links) gate.note_leaving(link, judge);
  return place == rules.classify(to) && !rules.has_anchored_globs() &&
         rules.marks_within(from).empty() && rules.marks_within(to).empty() &&
         gate.survey().leads_from(from).empty() && !serves_parent(gate, from) &&
         std::ranges::all_of(links, [&](const Path& link) {
           return judge.admits(moved(link, from, to), Snapshot::of(link).content);
         });
}

int move_directory(Gate& gate, const Path& from, const Path& to,
                   const std::function<int()>& rename) {
  Rules& rules = gate.rules();
  if (!Snapshot::glance(to).exists()) gate.abandon_below(to);
  const auto counts = [&](const Path& path) { return !gate.held().find(path)->is_abandoned(); };
  if (gate.held().find(to) != nullptr || std::ranges::any_of(gate.held().below(to), counts))
    refuse(EXDEV);
  Comparison comparison(gate, serves_parent(gate, from));
  const bool plain = moves_plainly(gate, from, to);
  std::vector<Path> carried;
  int error = 0;
  std::exception_ptr failure;
  try {
    if (!plain) {
      visit_all(gate, from);
      if (!carry_marks(gate, from, to)) refuse(EXDEV);
      comparison.walk(from, rules.classify(from), to, rules.classify(to));
      comparison.take_off_host();
    }
    keep_readable(gate, from);
    // Under both names for now, so that neither a kill nor a full disk loses one.
    for (const Path& path : gate.held().below(from)) {
      const Change change = *gate.held().find(path);
      carried.push_back(moved(path, from, to));
      gate.put(carried.back(), change.snapshot(), {change.base, change.base_text});
      gate.save(carried.back());
    }
    error = rename();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (failure || error != 0) {
    for (const Path& path : carried) gate.held().drop(path);
    if (!Snapshot::glance(to).exists()) rules.forget_layout(to);
    for (const Path& path : comparison.gaining()) gate.settle(path);
    if (failure) std::rethrow_exception(failure);
    return error;
  }

  rules.forget_layout(from);
  for (const Path& path : gate.held().below(from)) gate.held().drop(path);
  for (const Path& path : carried) gate.settle(path);
  if (!plain) {
    visit_all(gate, to);
    return 0;
  }
  for (const Path& old : concealed_below(gate, from)) {
    const Path path = moved(old, from, to);
    gate.survey().examine(path, gate.place_of(path), DT_REG);
  }
  return 0;
}

void make_repository(Gate& gate, const Path& directory) {
  const Place before = gate.rules().classify(directory);
  gate.rules().mark(directory, {.git_directory = true, .writable = true});
  Comparison comparison(gate);
  try {
    comparison.walk(directory, before, directory, gate.rules().classify(directory));
    comparison.take_off_host();
  } catch (const std::exception&) {
    gate.rules().forget_layout(directory);
    for (const Path& path : comparison.gaining()) gate.settle(path);
    throw;
  }
  for (const Path& path : comparison.gaining()) gate.settle(path);
}

}  // namespace devbox::workspace
