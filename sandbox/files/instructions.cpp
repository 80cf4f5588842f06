#include "sandbox/files/instructions.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "config/limits.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/named_files.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Text = std::string_view;

/// The agents' own bound.
constexpr int most_import_levels = 5;
constexpr std::size_t most_imports = 256;

/// The paths after an `@` at the start of a word, outside code.
std::vector<Text> imports_in(Text markdown) {
  std::vector<Text> paths;
  bool fenced = false;
  for (const Text line : sys::split(markdown, '\n')) {
    if (sys::trim(line).starts_with("```")) fenced = !fenced;
    bool quoted = false;
    for (auto at = line.find('@') == Text::npos ? line.size() : 0; !fenced && at < line.size();
         ++at) {
      if (line[at] == '`') quoted = !quoted;
      if (quoted || line[at] != '@' || (at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t'))
        continue;
      const Text path = line.substr(at + 1, line.find_first_of(" \t\r#", at) - at - 1);
      if (!path.empty()) paths.push_back(path);
    }
  }
  return paths;
}

class Instructions {
 public:
  Instructions(Layout& layout, const config::AgentSetup& agent) : layout_(layout), agent_(agent) {}

  void add_users(const Path& relative) {
    follow_all(NamedPath::at(locations_.real_home / relative, agent_, locations_), "/");
  }

  void add_parents(const std::vector<std::string>& names) {
    for (Path directory = locations_.project; directory.has_relative_path();) {
      directory = directory.parent_path();
      for (const std::string& name : names) {
        // What lies below the home itself is the user's, and shared as such.
        if (directory == locations_.real_home && name.find('/') != name.npos) continue;
        if (const Path file = directory / name; is_users(file)) add_parent(file, directory);
      }
    }
  }

  void check_projects(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const Path file = locations_.project / name;
      if (sys::is_present(file) && !std::filesystem::is_directory(file))
        follow({file, file}, {}, 0);
    }
  }

 private:
  std::string shown(const Path& path) const { return config::display_path(path, locations_); }

  /// Anyone can leave a file in /tmp.
  static bool is_users(const Path& file) {
    struct stat status{};
    return ::lstat(file.c_str(), &status) == 0 && sys::is_present(file) &&
           (status.st_uid == ::getuid() || status.st_uid == 0);
  }

  void add_parent(const Path& file, const Path& directory) {
    // Below the home, it may have come with a clone or an archive, or from a sandbox.
    const Path scope = sys::is_within(locations_.real_home, directory) ? "/" : directory;
    if (show({file, file}, scope, shown(file))) follow_all({file, file}, scope);
  }

  /// `scope` is where the file that names `path` may bring in from: anywhere for the user's own,
  /// its own directory for one above the project, and nowhere if empty.
  bool show(const NamedPath& path, const Path& scope, const std::string& what) {
    const Path end = sys::ResolvedPath::of(path.host).end;
    const bool is_text = end.extension() == ".md" || end.filename() == "rules";
    const bool grants = scope == "/" || (!scope.empty() && is_text && sys::is_within(end, scope));
    // A clone must not get devbox to suggest a grant of whatever it likes.
    if (!grants && !is_text) return false;
    const auto obstacle = show_named(layout_, path, grants);
    config::UserSetup& report = layout_.plan().user_setup;
    if (obstacle) report.missing(what, obstacle->why, obstacle->fix);
    if (!obstacle && !scope.empty()) report.carried(what);
    return !obstacle;
  }

  void follow_all(const NamedPath& path, const Path& scope) {
    std::error_code error;
    if (!std::filesystem::is_directory(path.host, error)) return follow(path, scope, 0);
    for (std::filesystem::recursive_directory_iterator entry(path.host, error), end; entry != end;
         entry.increment(error)) {
      if (entry->path().extension() != ".md") continue;
      follow({*entry, path.inside / entry->path().lexically_relative(path.host)}, scope, 0);
    }
  }

  void follow(const NamedPath& file, Path scope, int level) {
    if (level >= most_import_levels || seen_.size() >= most_imports ||
        !seen_.insert(file.inside).second) {
      return;
    }
    const auto route = layout_.resolve(file.host);
    if (!route || (scope != "/" && !scope.empty() && !sys::is_within(route->end, scope))) return;
    if (sys::is_within_any(route->end, layout_.plan().writable)) scope.clear();
    const std::string text = read_text(route->end);
    for (const Text written : imports_in(text)) {
      const auto from = [&](const Path& importer) {
        return config::expand_path(written, locations_.real_home, importer.parent_path());
      };
      // Where the file is a link, its neighbours lie at the other end.
      NamedPath path{from(route->end), from(layout_.shows(route->end) ? route->end : file.inside)};
      std::error_code error;
      if (!std::filesystem::is_regular_file(path.host, error))
        path = {from(file.host), from(file.inside)};
      if (!std::filesystem::is_regular_file(path.host, error)) continue;
      if (is_agents_own(agent_, path.inside, locations_)) continue;
      const std::string what = "the import @" + std::string(written) + " in " + shown(file.host);
      if (show(path, scope, what)) follow(path, scope, level + 1);
    }
  }

  static std::string read_text(const Path& file) try {
    return sys::read_file(file, config::limits::config_bytes, sys::Links::refuse).value_or("");
  } catch (const sys::Error&) {
    return {};
  }

  Layout& layout_;
  const config::AgentSetup& agent_;
  const config::Locations& locations_ = layout_.locations();
  std::set<Path> seen_;
};

void add_briefing(Layout& layout, const config::AgentSetup& agent) {
  const config::Locations& locations = layout.locations();
  const std::string text(config::briefing);
  if (const Path file = config::text_of(agent.profile, "briefing"); !file.empty()) {
    const std::string own = read_dotfile(layout, agent.host_path(file, locations));
    layout.provide_head(file, own.empty() ? text : own + "\n\n" + text);
  }
  const Path rule = config::text_of(agent.profile, "briefing_above");
  if (rule.empty()) return;
  // Nothing can be added to a directory of the host's, so it goes where the user has none.
  std::vector<Path> places{locations.real_home};
  for (Path at = locations.project.parent_path(); at.has_relative_path(); at = at.parent_path())
    places.insert(places.begin() + 1, at);
  for (const Path& place : places) {
    const auto directory = NamedPath::at(place / rule.parent_path(), agent, locations);
    if (!sys::is_present(directory.host) && !layout.shows(directory.inside))
      return layout.provide(place / rule, text);
  }
}

}  // namespace

void add_instructions(Layout& layout, const config::AgentSetup& agent) {
  Instructions instructions(layout, agent);
  for (const std::string& relative : config::words_of(agent.profile, "importing"))
    instructions.add_users(relative);
  const auto names = config::words_of(agent.profile, "instructions_above");
  instructions.add_parents(names);
  if (agent.profile.find("importing") != nullptr) instructions.check_projects(names);

  add_briefing(layout, agent);
}

}  // namespace devbox::sandbox
