#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/setup/shims.hpp"
#include "cli/setup/startup_files.hpp"
#include "config/data/profiles.hpp"
#include "config/guess.hpp"
#include "config/json.hpp"
#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

namespace fs = std::filesystem;
using sys::Path;
using Strings = std::vector<std::string>;

struct Options {
  bool yes = false;
  bool undo = false;
  Strings skipped;
};

/// What `--undo` needs to know, over all the times that `setup` ran.
struct Record {
  explicit Record(const config::Locations& locations) : file(locations.state / "setup.json") {
    const auto text = sys::read_file(file, config::limits::config_bytes, sys::Links::follow);
    const config::Document document(file, text.value_or(""));
    for (const auto& [key, list] : {std::pair("edited", &edited), std::pair("created", &created)}) {
      const config::Json* paths = document.root().find(key);
      if (paths == nullptr) continue;
      for (const config::Json& path : paths->items) list->push_back(path.text);
    }
  }

  /// Call it before `path` is made.
  void note_missing(const Path& path) {
    if (sys::is_present(path) || fs::is_symlink(path)) return;
    note_missing(path.parent_path());
    if (std::ranges::count(created, path.native()) == 0) created.push_back(path);
  }

  void save() const {
    const auto list = [](Strings paths) {
      std::ranges::transform(paths, paths.begin(), config::json_string);
      return fmt::format("[{}]", fmt::join(paths, ", "));
    };
    sys::make_private_directories(file.parent_path());
    sys::replace_file(file,
                      fmt::format("{{\"version\": 1, \"edited\": {}, \"created\": {}}}\n",
                                  list(edited), list(created)),
                      0600, sys::Links::follow);
  }

  Path file;
  Strings edited;
  Strings created;  ///< Parents first.
};

/// The name by which this program is on `PATH` outlives an upgrade, where its real path may not.
Path own_program() {
  const Path real = fs::canonical("/proc/self/exe");
  Path listed = find_on_path("devbox");
  std::error_code error;
  const bool same = fs::equivalent(listed, real, error) ||
                    // A Nix wrapper stands beside the program.
                    fs::canonical(listed, error).parent_path() == real.parent_path();
  return same ? listed : real;
}

Strings tools_to_shim(const Path& directory, const Path& home, const Strings& skipped) {
  Strings tools = config::profiled_programs();
  for (const std::string& name : skipped) {
    if (std::ranges::count(tools, name) > 0) continue;
    throw sys::Error(fmt::format("{} has no profile{}", name,
                                 config::did_you_mean(name, {tools.begin(), tools.end()})),
                     fmt::format("the tools are {}", fmt::join(tools, ", ")));
  }
  // nvm is often loaded at its first use, and is off PATH until then.
  const char* moved = std::getenv("NVM_DIR");
  const auto versions =
      sys::children_of((moved != nullptr ? Path(moved) : home / ".nvm") / "versions/node");
  const auto is_in_nvm = [&](const std::string& tool) {
    return std::ranges::any_of(
        versions, [&](const Path& version) { return sys::is_present(version / "bin" / tool); });
  };
  // A shim stays when its tool is off PATH for now, as under another version of Node.
  std::erase_if(tools, [&](const std::string& tool) {
    return std::ranges::count(skipped, tool) > 0 ||
           (find_on_path(tool).empty() && !sys::is_present(directory / tool) && !is_in_nvm(tool));
  });
  return tools;
}

class Setup {
 public:
  explicit Setup(const Options& options) : options_(options) {}

  int install() {
    const Strings tools = tools_to_shim(shims_, locations_.home, options_.skipped);
    if (tools.empty()) {
      throw sys::Error(
          "no tool with a profile is on PATH",
          fmt::format("install one of {} first", fmt::join(config::profile_names(), ", ")));
    }
    plan_shims(tools);
    const bool wired = plan_lines();
    if (!agreed()) return changes_.empty() && wired ? 0 : 1;
    for (const auto& [file, content] : own_files_) record_.note_missing(file.parent_path());
    for (const auto& [file, line] : startup_files_) record_.note_missing(file);
    record_.save();
    apply();
    fmt::print(
        "{} a new shell, these start sandboxed: {}\n"
        "To run one outside: devbox outside {} ...    To remove all this: devbox setup --undo\n",
        wired ? "Done. In" : "One step, named above, is left to you. Then, in",
        fmt::join(tools, " "), std::ranges::count(tools, "npm") > 0 ? "npm" : tools.front());
    return wired ? 0 : 1;
  }

  int undo() {
    Strings files = record_.edited;
    for (const StartupLine& line : lines()) files.push_back(line.file);
    for (const std::string& file : files) {
      const std::string content = read_startup_file(file).value_or("");
      if (without_startup_line(content) != content && startup_files_.emplace(file, "").second) {
        changes_.push_back("remove devbox's line from " + shown(file));
      }
    }
    if (sys::is_present(shims_)) changes_.push_back("remove " + shown(shims_));
    if (changes_.empty() && sys::is_present(record_.file))
      changes_.push_back("remove " + shown(record_.file));
    if (!agreed()) return changes_.empty() ? 0 : 1;
    apply();
    for (const Path& path : {shims_, posix_hook_, fish_hook_, record_.file}) fs::remove_all(path);
    for (auto path = record_.created.rbegin(); path != record_.created.rend(); ++path) {
      std::error_code in_use;
      if (fs::is_empty(*path, in_use)) fs::remove(*path, in_use);
    }
    fmt::print("Done. The tools run outside a sandbox again.\n");
    return 0;
  }

 private:
  std::string shown(const Path& path) const { return config::display_path(path, locations_); }
  std::vector<StartupLine> lines() const {
    return startup_lines(locations_, posix_hook_, fish_hook_);
  }

  void plan_shims(const Strings& tools) {
    const Path program = own_program();
    own_files_ = {{posix_hook_, posix_hook(program, shims_, tools)},
                  {fish_hook_, fish_hook(program, shims_, tools)}};
    for (const std::string& tool : tools) own_files_[shims_ / tool] = shim_script(program, tool);
    std::erase_if(own_files_,
                  [](const auto& file) { return read_startup_file(file.first) == file.second; });
    if (!own_files_.empty()) {
      changes_.push_back(fmt::format("write shims for {} into {}, which start {}",
                                     fmt::join(tools, ", "), shown(shims_), shown(program)));
    }
    for (const std::string& tool : options_.skipped) {
      if (sys::is_present(shims_ / tool)) changes_.push_back("remove the shim for " + tool);
    }
  }

  /// False if the user has a line to add by hand.
  bool plan_lines() {
    const std::vector<StartupLine> wanted = lines();
    bool wired = !wanted.empty();
    if (!wired)
      say(fmt::format("your shell is not bash, zsh or fish: put {} first on its PATH",
                      shown(shims_)));
    for (const auto& [file, line] : wanted) {
      const auto content = read_startup_file(file);
      if (content == with_startup_line(content.value_or(""), line)) continue;
      if (content && ::access(file.c_str(), W_OK) < 0) {
        say(fmt::format("{} is read-only. Add this line to its source: {}", shown(file), line));
        wired = false;
        continue;
      }
      changes_.push_back(fmt::format("add to {}: {}", shown(file), line));
      startup_files_[file] = line;
      if (std::ranges::count(record_.edited, file.native()) == 0) record_.edited.push_back(file);
    }
    return wired;
  }

  bool agreed() const {
    fmt::print("{}\n", changes_.empty() ? "Nothing to change." : "This will:");
    for (const std::string& change : changes_) fmt::print("  {}\n", sys::printable(change));
    std::fflush(stdout);
    return !changes_.empty() && confirm_unless(options_.yes, "Go ahead?");
  }

  void apply() const {
    for (const auto& [file, content] : own_files_) {
      sys::make_private_directories(file.parent_path());
      sys::replace_file(file, content, file.parent_path() == shims_ ? 0700 : 0600,
                        sys::Links::follow);
    }
    for (const std::string& tool : options_.skipped) fs::remove(shims_ / tool);
    for (const auto& [file, line] : startup_files_) {
      sys::make_private_directories(file.parent_path());
      // Read anew: the user may have edited it while the question stood.
      const std::string content = read_startup_file(file).value_or("");
      write_startup_file(
          file, options_.undo ? without_startup_line(content) : with_startup_line(content, line));
    }
  }

  const Options& options_;
  const config::Locations locations_ = config::Locations::discover();
  const Path shims_ = shim_directory(locations_);
  const Path posix_hook_ = locations_.state / "shims.sh";
  const Path fish_hook_ = locations_.state / "shims.fish";
  Record record_{locations_};
  Strings changes_;
  std::map<Path, std::string> own_files_;
  std::map<Path, std::string> startup_files_;  ///< With the line that each is to hold.
};

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.flag("-y,--yes", options->yes, "Do not ask");
  command.option("--skip", "TOOL", options->skipped, "Leave this tool without a shim");
  command.flag("--undo", options->undo, "Remove the shims and restore the shells' files");
  command.example("devbox setup");
  command.example("devbox setup --skip node");
  command.action([options] {
    if (options->undo && !options->skipped.empty()) throw sys::Error("--undo takes no --skip");
    return options->undo ? Setup(*options).undo() : Setup(*options).install();
  });
}

const Registration registration("setup", "Make claude, npm and other tools start sandboxed",
                                declare);

}  // namespace
}  // namespace devbox::cli
