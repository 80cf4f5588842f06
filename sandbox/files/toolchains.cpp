#include "sandbox/files/toolchains.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/discover/excerpt.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/tool_settings.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// Where a version manager keeps what it installs.
struct Root {
  const char* variable;  ///< Moves it, and is then needed inside too.
  const char* usual;     ///< Below the home.
};

/// A project's virtual environment or a shim may lead into any of them.
constexpr std::array known_roots = std::to_array<Root>({
    {"NVM_DIR", ".nvm"},
    {"VOLTA_HOME", ".volta"},
    {"ASDF_DATA_DIR", ".asdf"},
    {"PYENV_ROOT", ".pyenv"},
    {"RBENV_ROOT", ".rbenv"},
    {"RUSTUP_HOME", ".rustup"},
    {"SDKMAN_CANDIDATES_DIR", ".sdkman/candidates"},
    {"", ".local/pipx/venvs"},
    {"", ".local/share/pipx/venvs"},
    {"FNM_DIR", ".local/share/fnm"},
    {"MISE_DATA_DIR", ".local/share/mise"},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"},
    {"UV_TOOL_DIR", ".local/share/uv/tools"},
});

/// What the compilers of a Nix shell, and programs that nix-ld starts, find their libraries by.
constexpr std::array nix_prefixes = {"NIX_CC",        "NIX_BINTOOLS",   "NIX_CFLAGS_",    "NIX_LD",
                                     "NIX_HARDENING", "NIX_PKG_CONFIG", "PKG_CONFIG_PATH"};

/// Marks of a directory that is one installation and nothing else: Node, conda, a virtual
/// environment, a JDK, Go, Homebrew.
constexpr std::array installation_marks = {"include/node", "conda-meta", "pyvenv.cfg",
                                           "lib/modules",  "pkg/tool",   "Cellar"};

/// Interpreters may be scripts themselves, as deep as the kernel follows them.
constexpr int most_interpreters = 4;

std::vector<Path> search_path(Layout& layout) {
  std::vector<Path> directories;
  for (const std::string_view entry : sys::split(layout.plan().environment["PATH"], ':')) {
    directories.push_back(layout.plan().directory / entry);
  }
  return directories;
}

bool is_program(const Path& path) {
  std::error_code error;
  return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, error);
}

/// A virtual environment runs on the Python that its `bin` links to.
void show_python_base(Layout& layout, const Path& prefix);

/// Shows what the programs of `prefix`/bin load. Anything else there may be someone's project.
void show_prefix(Layout& layout, const Path& prefix) {
  const Path& home = layout.locations().real_home;
  if (layout.shows(prefix) || layout.buries_private(prefix)) return;
  const auto has = [&](const char* name) { return sys::is_present(prefix / name); };
  const bool whole = std::any_of(installation_marks.begin(), installation_marks.end(), has) &&
                     (!has(".git") || has("Cellar")) && prefix != home / ".local";
  if (whole && layout.show(prefix)) {
    censor_settings(layout, prefix / "etc/npmrc");
    if (has("pyvenv.cfg")) show_python_base(layout, prefix);
    return;
  }
  for (const char* part : {"bin", "lib", "lib64", "libexec"}) layout.show(prefix / part);
  if (prefix == home / ".local") return;
  for (const char* part : {"include", "share"}) layout.show(prefix / part);
}

/// Shows one program, which `path` may link to, with the package or prefix around it.
void show_installed(Layout& layout, const Path& path) {
  const auto route = layout.resolve(path);
  if (!route) return;
  const Path directory = route->end.parent_path();
  const Path above = directory.parent_path();
  if (!layout.shows(route->end)) {
    if (const Path package = package_around(route->end); package != route->end) {
      layout.show(package);
    } else if (directory.filename() == "bin") {
      show_prefix(layout, above);
    }
    if (sys::is_present(above / "package.json") && !layout.buries_private(above)) {
      for (const char* part : {"package.json", "node_modules", "dist"}) layout.show(above / part);
    }
  }
  layout.show(path);
}

void show_python_base(Layout& layout, const Path& prefix) {
  if (is_program(prefix / "bin/python")) show_installed(layout, prefix / "bin/python");
}

void show_path_directory(Layout& layout, const Path& directory) {
  const auto route = layout.resolve(directory);
  if (!route) return;
  const bool was_shown = layout.shows(route->end);
  if (!was_shown && route->end.filename() == "bin") show_prefix(layout, route->end.parent_path());
  if (!layout.show(directory) || was_shown) return;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(route->end, error), end; entry != end;
       entry.increment(error)) {
    if (entry->is_symlink(error) && is_program(*entry)) show_installed(layout, *entry);
  }
}

/// Returns the root's path, or an empty one if the host has none.
Path show_root(Layout& layout, const Root& root, const Environment& host) {
  const auto variable = [&](const char* name) {
    const auto found = host.find(name);
    return found != host.end() && found->second.starts_with('/') ? Path(found->second) : Path();
  };
  const Path usual = layout.locations().home / root.usual;
  const Path in_data = Path(root.usual).lexically_relative(".local/share");
  Path path = variable(root.variable);
  if (path.empty() && *in_data.begin() != ".." && !variable("XDG_DATA_HOME").empty()) {
    path = variable("XDG_DATA_HOME") / in_data;
  }
  if (path.empty()) path = usual;
  if (!layout.show(path)) return {};
  if (path != usual && *root.variable != '\0')
    layout.plan().environment.emplace(root.variable, path);
  return path;
}

/// mise's shims need the user's choice of versions, whose file may also set secret variables.
void add_mise_settings(Layout& layout, const Environment& host) {
  const config::Locations& locations = layout.locations();
  const auto moved = host.find("MISE_GLOBAL_CONFIG_FILE");
  const Path usual = locations.user_config.parent_path().parent_path() / "mise/config.toml";
  const auto excerpt =
      config::Excerpt::of(read_dotfile(layout, moved != host.end() ? Path(moved->second) : usual),
                          config::Excerpt::Syntax::toml,
                          "tools.* tools.*.version settings.idiomatic-version-file-enable-tools");
  layout.provide_head(".config/mise/config.toml", excerpt.text);
  // What the project's own file runs, it runs in the sandbox.
  layout.plan().environment.emplace("MISE_TRUSTED_CONFIG_PATHS", locations.project);
}

void add_nix(Layout& layout, const Environment& host) {
  if (!sys::is_present("/nix/store")) return;
  layout.show("/run/current-system/sw");
  for (const auto& variable : host) {
    const auto names_it = [&](const char* prefix) { return variable.first.starts_with(prefix); };
    if (std::any_of(nix_prefixes.begin(), nix_prefixes.end(), names_it)) {
      layout.plan().environment.insert(variable);
    }
  }
}

}  // namespace

void add_toolchains(Layout& layout, const Environment& host) {
  for (const Root& root : known_roots) {
    const Path path = show_root(layout, root, host);
    if (path.empty()) continue;
    const std::string_view manager = root.variable;
    if (manager == "MISE_DATA_DIR") add_mise_settings(layout, host);
    if (manager == "MISE_DATA_DIR" || manager == "ASDF_DATA_DIR") {
      layout.show(layout.locations().home / ".tool-versions");
    }
    // `npm config set --global` writes tokens into the installation.
    for (const char* versions : {"versions/node", "installs/node", "installs/nodejs"}) {
      for (const Path& node : sys::children_of(path / versions))
        censor_settings(layout, node / "etc/npmrc");
    }
  }
  add_nix(layout, host);
  for (const Path& directory : search_path(layout)) show_path_directory(layout, directory);
}

std::string interpreter_of(const Path& script) {
  const sys::Descriptor file = sys::open_at(AT_FDCWD, script, O_RDONLY, sys::Links::follow);
  std::array<char, 256> start{};
  if (!file || ::read(file.get(), start.data(), start.size() - 1) < 2) return {};
  const std::string_view line = sys::split(start.data(), '\n').front();
  if (!line.starts_with("#!")) return {};
  for (const std::string_view part : sys::split(line.substr(2), ' ')) {
    const std::string_view word = sys::trim(part);
    const bool for_env =
        word.ends_with("/env") || word.starts_with('-') || word.find('=') != std::string_view::npos;
    if (!word.empty() && !for_env) return std::string(word);
  }
  return {};
}

Path find_on_path(Layout& layout, const std::string& name) {
  if (name.find('/') != std::string::npos) return layout.plan().directory / name;
  const std::vector<Path> directories = search_path(layout);
  for (const Path& directory : directories) {
    if (is_program(directory / name)) return directory / name;
  }
  const Path& home = layout.locations().home;
  for (const Path& directory : directories) {
    // A file that cannot be run gives another status than none at all.
    std::error_code error;
    if (std::filesystem::is_regular_file(directory / name, error)) return directory / name;
    if (!sys::is_within(directory, home)) continue;
    const Path installed_inside = layout.plan().home / directory.lexically_relative(home) / name;
    if (std::filesystem::exists(std::filesystem::symlink_status(installed_inside, error))) {
      return directory / name;
    }
  }
  return {};
}

Path package_around(const Path& program) {
  constexpr std::string_view modules = "/node_modules/";
  const std::size_t at = program.native().find(modules);
  return program.native().substr(0, at == std::string::npos ? at : at + modules.size() - 1);
}

Path add_program(Layout& layout, const std::string& name) {
  Path program = name.empty() ? Path() : find_on_path(layout, name);
  Path next = program;
  for (int depth = 0; depth <= most_interpreters && is_program(next); ++depth) {
    // A script that a sandbox wrote must not choose what the next one sees.
    const auto route = layout.resolve(next);
    if (!route || sys::is_within_any(route->end, layout.plan().writable)) break;
    show_installed(layout, next);
    const std::string interpreter = interpreter_of(next);
    next = interpreter.empty() ? Path() : find_on_path(layout, interpreter);
  }
  return program;
}

}  // namespace devbox::sandbox
