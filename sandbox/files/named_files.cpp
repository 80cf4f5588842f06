#include "sandbox/files/named_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "config/agents/script_words.hpp"
#include "config/agents/shell_words.hpp"
#include "config/tokens.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/grants.hpp"
#include "sandbox/files/token_files.hpp"
#include "sandbox/files/toolchains.hpp"
#include "sys/text.hpp"
#include "workspace/rules/names.hpp"

namespace devbox::sandbox {
namespace {

using config::Obstacle;
using sys::Path;
using Reference = config::AgentSetup::Reference;
using Text = std::string_view;
using Words = std::set<std::string, std::less<>>;

/// Files that one command may bring in.
constexpr std::size_t most_files = 64;

bool is_one_of(Text word, Text list) {
  return !word.empty() && std::ranges::count(sys::split(list, ' '), word) > 0;
}

bool has_source_name(const Path& path) {
  return is_one_of(path.extension().native(),
                   ".sh .bash .zsh .fish .py .js .mjs .cjs .ts .rb .pl .lua .php .jq .awk .jar");
}

bool has_data_name(const Path& path) {
  return is_one_of(path.extension().native(),
                   ".json .jsonc .yaml .yml .toml .ini .cfg .conf .txt .md .list");
}

bool is_credential_name(const Path& path) {
  std::string name = path.filename();
  if (workspace::is_secret_name(name)) return true;
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-'; }, '_');
  return config::stays_outside(name);
}

/// Whether a line of the settings in `file` gives a password or its like, however short.
bool sets_secret(const Path& file) {
  const std::string text = script_text(sys::ResolvedPath::of(file).end);
  return std::ranges::any_of(sys::split(text, '\n'), [](std::string_view line) {
    const std::size_t sign = line.find_first_of(":=");
    const std::size_t value = line.find_first_not_of(":= \t\r\"',", sign);
    return value != line.npos &&
           config::is_secret_setting(line.substr(0, sign), line.substr(value, 1));
  });
}

std::string shown(const Layout& layout, const Path& path) {
  return config::display_path(path, layout.locations());
}

class Follower {
 public:
  Follower(Layout& layout, const config::AgentSetup& agent, const Reference& reference,
           const Environment& host)
      : layout_(layout), agent_(agent), reference_(reference), host_(host) {}

  void follow() {
    if (reference_.kind == Reference::Kind::path || reference_.kind == Reference::Kind::directory) {
      const auto path = named(reference_.words.front(), true);
      if (!path) return;
      const bool is_file = std::filesystem::is_regular_file(path->host);
      if (is_file && is_agents_own(agent_, path->inside, layout_.locations())) return;
      if (reference_.kind == Reference::Kind::directory) return add_work_directory(*path);
      settle(show_named(layout_, *path, !reference_.exposed), reference_.guards);
    } else {
      follow_command(reference_.words);
    }
    if (!failed_) layout_.plan().user_setup.carried(reference_.what, shown_);
  }

 private:
  /// The existing file that `word` names, once `~` and a leading variable are expanded.
  std::optional<NamedPath> named(Text word, bool relative_too) const {
    std::string path(word);
    if (word.starts_with('$')) {
      const std::size_t end = std::min(word.find('/'), word.size());
      Text name = word.substr(1, end - 1);
      if (name.starts_with('{')) name = name.substr(1, name.find_first_of(":}") - 1);
      path.replace(0, end, variable(host_, std::string(name)));
      if (variable(host_, std::string(name)).empty()) return std::nullopt;
    }
    const bool rooted = path.starts_with('/') || path == "~" || path.starts_with("~/");
    if (path.empty() || !(rooted || relative_too || path.starts_with("../"))) return std::nullopt;
    const config::Locations& locations = layout_.locations();
    const Path inside = config::expand_path(path, locations.home, base_);
    // Only the agent itself knows that its directory has moved.
    const NamedPath found =
        rooted ? NamedPath{inside, inside} : NamedPath::at(inside, agent_, locations);
    const bool is_kernels = sys::is_within(inside, "/dev") || sys::is_within(inside, "/proc");
    return !is_kernels && sys::is_present(found.host) ? std::optional(found) : std::nullopt;
  }

  void settle(const std::optional<Obstacle>& obstacle, bool guards) {
    if (!obstacle) return;
    failed_ = true;
    layout_.plan().user_setup.lost(guards, reference_.what, obstacle->why, obstacle->fix);
  }

  void add_work_directory(const NamedPath& path) {
    const std::string line = grant_line(layout_, path.host);
    const auto* grant = layout_.plan().workspace.grant_of(sys::ResolvedPath::of(path.host).end);
    if (grant != nullptr && grant->writable)
      return layout_.plan().user_setup.carried(reference_.what);
    settle(show_named(layout_, path, !reference_.exposed), false);
    if (failed_) return;
    layout_.plan().user_setup.missing("writing to " + shown(layout_, path.host),
                                      reference_.what + " is shown read-only",
                                      "run with --rw" + line.substr(line.find("--ro") + 4));
  }

  void follow_command(const std::vector<std::string>& words) {
    std::string before;
    for (const std::string& word : words) {
      const std::size_t sign = word.starts_with('/') ? Text::npos : word.find('=');
      if (sign != Text::npos) before = word.substr(0, sign);
      const bool is_first = &word == words.data();
      if (const auto path = named(Text(word).substr(sign + 1), base_ != reference_.base)) {
        follow_word(*path, before, is_first);
      } else if (before.starts_with('-') && before.ends_with('c') && word.find(' ') != Text::npos) {
        follow_command(config::shell_words(word));
      } else if (is_first && word.find('/') == Text::npos) {
        add_own_program(word);
      }
      before = word;
    }
  }

  /// What is on `PATH` is visible, but a script of the user's there may load files that are not.
  void add_own_program(const std::string& name) {
    const std::string search = variable(host_, "PATH");
    for (const Path directory : sys::split(search, ':')) {
      const Path program = directory / name;
      if (!sys::is_within(directory, layout_.locations().home) || !sys::is_present(program))
        continue;
      if (is_reachable(layout_, {program, program})) add_script({program, program});
      return;
    }
  }

  /// `before` is the word, flag or variable in front, which tells how the command uses `path`.
  void follow_word(const NamedPath& path, const std::string& before, bool is_first) {
    std::error_code error;
    const std::string runner = Path(before).filename();
    if (std::filesystem::is_directory(path.host, error)) {
      if (is_one_of(before, "cd --directory --project --prefix --cwd -C PYTHONPATH NODE_PATH"))
        return add_program_directory(path);
    } else if (is_first || has_source_name(path.host) || ::access(path.host.c_str(), X_OK) == 0 ||
               is_one_of(runner, "sh bash zsh dash source . python python3 node ruby perl") ||
               before == ".") {
      return add_script(path);
    } else if (has_data_name(path.host)) {
      return add_data(path);
    } else if (reference_.kind != Reference::Kind::server) {
      const std::string text = before + ' ' + path.host.native();
      return add_named(path, {}, text, Text(text).substr(before.size() + 1));
    }
    // A hook names what it protects, and its logs. A server names what it works on.
    if (reference_.kind == Reference::Kind::server && !is_reachable(layout_, path)) {
      if (reference_.exposed) return settle(show_named(layout_, path, false), false);
      settle(Obstacle{"it works on " + shown(layout_, path.host), grant_line(layout_, path.host)},
             false);
    }
  }

  void add_program_directory(const NamedPath& path) {
    // Of such a directory as the home, only the files come along that the command goes on to name.
    if (holds_private_files(layout_, sys::ResolvedPath::of(path.host).end) ||
        is_agents_own(agent_, path.inside, layout_.locations())) {
      base_ = path.inside;
      return;
    }
    settle(show_named(layout_, path, !reference_.exposed), reference_.guards);
    const Path python = path.host / ".venv/bin/python";
    if (!failed_ && !reference_.exposed && sys::is_present(python)) add_program(layout_, python);
  }

  bool add_file(const NamedPath& path, bool guards) {
    const auto obstacle = show_named(layout_, path, !reference_.exposed);
    settle(obstacle, guards);
    if (!obstacle && sys::is_within(path.host, layout_.locations().home))
      shown_ += (shown_.empty() ? "" : ", ") + shown(layout_, path.host);
    return !obstacle;
  }

  void add_data(const NamedPath& path) {
    if (!layout_.in_store(sys::ResolvedPath::of(path.host).end) &&
        !is_agents_own(agent_, path.inside, layout_.locations()) &&
        seen_.insert(path.host).second) {
      if (!reference_.exposed && !is_reachable(layout_, path) &&
          (is_credential_name(path.host) || sets_secret(path.host))) {
        // A hook fails without its credential. A list such as secret-patterns.txt may be its rules.
        return withhold(path, reference_.guards && !sets_secret(path.host));
      }
      add_file(path, reference_.guards);
    }
  }

  void withhold(const NamedPath& path, bool guards) {
    settle(Obstacle{fmt::format("it reads {}, which may hold a secret", shown(layout_, path.host)),
                    "to show it anyway, " + grant_line(layout_, path.host)},
           guards);
  }

  void add_script(const NamedPath& path) {
    if (!seen_.insert(path.host).second) return;
    if (seen_.size() > most_files) {
      const Path directory = path.host.parent_path();
      if (is_reachable(layout_, path)) return;
      return settle(Obstacle{"it loads too many files", grant_line(layout_, directory)},
                    reference_.guards);
    }
    const Path real = sys::ResolvedPath::of(path.host).end;
    // What a sandbox wrote, or the system has, chooses nothing of the user's.
    const bool is_users = !reference_.exposed &&
                          !sys::is_within_any(real, layout_.plan().writable) &&
                          !sys::is_within(real, "/usr");
    if (!add_file(path, reference_.guards) || !is_users) return;
    const std::string text = config::without_inner_quotes(script_text(real));
    add_runtime(path, real, text);
    add_loaded_files(path, real, text);
  }

  /// The interpreter, or the package or virtual environment that the program belongs to.
  void add_runtime(const NamedPath& path, const Path& real, Text text) {
    const Path above = path.host.parent_path().parent_path();
    if (sys::is_present(above / "pyvenv.cfg")) {
      settle(show_named(layout_, {above, above}, true), reference_.guards);
      add_program(layout_, above / "bin/python");
    }
    if (text.starts_with("#!")) {
      const auto line = config::shell_words(text.substr(2, text.find('\n') - 2));
      if (const auto interpreter = line.empty() ? std::nullopt : named(line.front(), false))
        add_script(*interpreter);
    }
    if (!is_one_of(real.extension().native(), ".js .mjs .cjs .ts")) return;
    for (const Path& package : {real.parent_path(), real.parent_path().parent_path()}) {
      if (layout_.buries_private(package) || !sys::is_present(package / "package.json")) continue;
      layout_.show(package / "package.json");
      layout_.show(package / "node_modules");
      return;
    }
  }

  /// Scripts load their neighbours by name, in more ways than can be parsed. So those come along
  /// whose names the script has as words.
  void add_loaded_files(const NamedPath& path, const Path& real, Text text) {
    Words words;
    const Path directory = path.host.parent_path();
    for (const Text run : config::path_like_runs(text)) {
      for (const Text name : sys::split(run, '/')) {
        words.emplace(name);
        if (name.find('.') == Text::npos) continue;
        for (const Text part : sys::split(name, '.')) words.emplace(part);
      }
      if (!(run.starts_with('$') || run.starts_with('~') || run.starts_with('/'))) continue;
      if (const auto other = named(run, false)) add_named(*other, directory, text, run);
    }
    if (text.empty()) return;
    add_neighbours({directory, path.inside.parent_path()}, words, 0);
    if (real.parent_path() != sys::ResolvedPath::of(directory).end)
      add_neighbours({real.parent_path(), real.parent_path()}, words, 0);
    if (text.find("../") != Text::npos && !layout_.buries_private(directory.parent_path()))
      add_neighbours({directory.parent_path(), path.inside.parent_path().parent_path()}, words, 0);
  }

  /// `name` stands for `path` in the `text` of a script in `directory`.
  void add_named(const NamedPath& path, const Path& directory, Text text, Text name) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path.host, error)) return;
    const bool in_home = sys::is_within(path.host, layout_.locations().home);
    if (has_source_name(path.host) || (in_home && ::access(path.host.c_str(), X_OK) == 0))
      return add_script(path);
    if (has_data_name(path.host) && is_near(path.host, directory)) return add_data(path);
    const Path real = sys::ResolvedPath::of(path.host).end;
    // The system's own links, such as /bin, are there too.
    if (is_reachable(layout_, in_home ? path : NamedPath{real, real}) ||
        is_agents_own(agent_, path.inside, layout_.locations())) {
      return;
    }
    // An agent's hook also names the files that it protects, and those stay outside.
    const config::FileUse use = config::use_of(text, name);
    if (!use.reads && (use.writes || reference_.kind != Reference::Kind::git_hook)) return;
    // Without its credential a hook fails. Without its list of what to refuse it may pass all.
    const bool is_credential = layout_.in_store(real) || is_credential_name(real);
    if (has_data_name(path.host) && !is_credential) return add_data(path);
    // It reads the shell's start-up files for their PATH, which the sandbox has.
    const bool is_start_up =
        workspace::Names::builtin().is_listed("user_settings", path.host.filename().native());
    withhold(path, reference_.guards && use.reads && !is_credential && !is_start_up);
  }

  /// Whether `data` lies beside the script, or among the agent's own files.
  bool is_near(const Path& data, const Path& directory) const {
    const config::Json* moves = agent_.profile.find("moves");
    return (moves != nullptr && sys::is_within(data, agent_.host_path(moves->items.front().name,
                                                                      layout_.locations()))) ||
           (sys::is_within(data, directory) && !layout_.buries_private(directory));
  }

  void add_neighbours(const NamedPath& directory, const Words& words, int depth) {
    if (depth > 3 || layout_.in_store(directory.host)) return;
    const bool takes_data = depth == 0 && !layout_.buries_private(directory.host);
    for (const Path& child : sys::children_of(directory.host)) {
      const Path name = child.filename();
      const bool is_named = words.contains(name.native());
      const bool is_index = depth > 0 && (name == "__init__.py" || name.stem() == "index");
      if (!is_named && !is_index && !words.contains(name.stem().native())) continue;
      const NamedPath path{child, directory.inside / name};
      std::error_code error;
      if (std::filesystem::is_directory(child, error)) {
        if (is_named && name != "node_modules") add_neighbours(path, words, depth + 1);
      } else if (has_source_name(name) || (is_named && ::access(child.c_str(), X_OK) == 0)) {
        add_script(path);
      } else if (is_named && takes_data && has_data_name(name)) {
        add_data(path);
      }
    }
  }

  Layout& layout_;
  const config::AgentSetup& agent_;
  const Reference& reference_;
  const Environment& host_;
  Path base_ = reference_.base;
  std::set<Path> seen_;
  std::string shown_;
  bool failed_ = false;
};

Path in_real_home(const Path& path, const config::Locations& locations) {
  if (!sys::is_within(path, locations.home)) return path;
  return config::expand_path(path.lexically_relative(locations.home).native(), {},
                             locations.real_home);
}

}  // namespace

std::string grant_line(const Layout& layout, const Path& path) {
  const std::string spelled = shown(layout, sys::ResolvedPath::of(path).end);
  return "run with --ro " + (spelled.starts_with("~/") ? "~/" + sys::shell_word(spelled.substr(2))
                                                       : sys::shell_word(spelled));
}

NamedPath NamedPath::at(const Path& inside, const config::AgentSetup& agent,
                        const config::Locations& locations) {
  const Path path = in_real_home(inside, locations);
  if (!sys::is_within(path, locations.real_home)) return {path, path};
  return {agent.host_path(path.lexically_relative(locations.real_home), locations), path};
}

bool is_agents_own(const config::AgentSetup& agent, const Path& inside,
                   const config::Locations& locations) {
  const Path path = in_real_home(inside, locations);
  return std::ranges::any_of(agent.files, [&](const config::AgentSetup::File& file) {
    return sys::is_within(in_real_home(locations.home / file.path, locations), path);
  });
}

bool is_reachable(const Layout& layout, const NamedPath& path) {
  const Path inside = in_real_home(path.inside, layout.locations());
  if (!layout.shows(inside)) return false;
  const Path end = sys::ResolvedPath::of(inside).end;
  return layout.shows(end) && !layout.hides(end);
}

std::optional<Obstacle> show_named(Layout& layout, const NamedPath& path, bool grants) {
  if (is_reachable(layout, path)) return std::nullopt;
  const std::string name = shown(layout, path.host);
  const auto refusal = [&](const char* why) {
    return Obstacle{name + why, "to show it anyway, " + grant_line(layout, path.host)};
  };
  const auto route = layout.resolve(path.host);
  if (!route)
    return Obstacle{"a sandbox can change a link on the way to " + name, "name the file itself"};
  if (!layout.shows(route->end) || layout.hides(route->end)) {
    if (layout.in_store(route->end) || workspace::is_secret_name(route->end.filename().native())) {
      // A clone must not get devbox to suggest such a grant.
      if (!grants) return Obstacle{name + " may hold credentials", "take it out of that file"};
      return refusal(" may hold credentials");
    }
    if (!grants) return refusal(" is named in a file that a sandbox can change");
    if (S_ISDIR(route->mode) && !grant_named_directory(layout, route->end))
      return refusal(" holds the project, your home or credentials");
    if (is_withheld(layout, route->end)) return refusal(" seems to hold a token");
  }
  const Path inside = in_real_home(path.inside, layout.locations());
  // A link in the place of a directory would bury what the private home keeps there.
  const bool is_direct =
      in_real_home(path.host, layout.locations()) == inside &&
      std::ranges::none_of(route->links, [&](const auto& link) {
        return link.path != inside && sys::is_within(link.path, layout.locations().real_home);
      });
  if (is_direct ? layout.show(path.host) : layout.show(route->end)) {
    if (!is_direct) layout.add({Mount::Kind::link, inside, route->end});
    return std::nullopt;
  }
  return Obstacle{name + " is no plain file or directory", "name another"};
}

void follow_reference(Layout& layout, const config::AgentSetup& agent, const Reference& reference,
                      const Environment& host) {
  Follower(layout, agent, reference, host).follow();
}

}  // namespace devbox::sandbox
