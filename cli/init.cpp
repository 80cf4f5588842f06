#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/setup/shims.hpp"
#include "config/data/profiles.hpp"
#include "config/image_reference.hpp"
#include "config/limits.hpp"
#include "config/load/loader.hpp"
#include "config/trust/trust.hpp"
#include "runtime/log/events.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::cli {
namespace {

using Text = std::string_view;

/// What files in a project say about its needs.
struct Ecosystem {
  Text files;
  Text preset;
  Text profile;
};

constexpr Ecosystem ecosystems[] = {
    {"package-lock.json npm-shrinkwrap.json package.json", "@npm", "npm"},
    {"pnpm-lock.yaml", "@npm", "pnpm"},
    {"yarn.lock", "@npm", "yarn"},
    {"bun.lock bun.lockb", "@npm", "bun"},
    {"uv.lock", "@pypi", "uv"},
    {"poetry.lock Pipfile.lock pdm.lock requirements.txt pyproject.toml", "@pypi", "pip"},
    {"Cargo.lock Cargo.toml", "@crates", "cargo"},
    {"pom.xml", "@maven", "mvn"},
    {"build.gradle build.gradle.kts", "@maven", "gradle"},
    {"conda-lock.yml environment.yml", "@conda", ""},
    {"playwright.config.ts playwright.config.js", "@playwright", ""},
    {"go.sum go.mod", "@go", ""},
};

struct Proposal {
  /// A rule that is not `active` is written as a comment, for the user to choose.
  void add(const std::string& rule, Text reason, bool active) {
    if (!rules.insert(rule).second) return;
    lines.push_back({config::json_string(rule), std::string(reason), active});
  }

  struct Line {
    std::string rule;
    std::string reason;
    bool active;
  };
  std::vector<Line> lines;
  std::set<std::string> rules;
  std::vector<std::string> profiles;
  std::vector<std::string> script_runners;
  std::string image;
};

void add_agents(Proposal& proposal, const config::Locations& locations) {
  for (const Text name : config::profile_names()) {
    const std::string program(name);
    if (!find_on_path(program).empty() &&
        config::profile_needs(locations, {.command = {program}}).credentials) {
      proposal.profiles.push_back(program);
    }
  }
}

/// The project and the directories right below it, where a monorepo keeps its parts.
void add_ecosystems(Proposal& proposal, const sys::Path& project) {
  std::vector<sys::Path> directories = sys::children_of(project);
  std::erase_if(directories,
                [](const sys::Path& path) { return path.filename().native().starts_with('.'); });
  directories.insert(directories.begin(), project);
  for (const Ecosystem& ecosystem : ecosystems) {
    const auto files = sys::split(ecosystem.files, ' ');
    const auto found = std::ranges::find_if(files, [&](Text file) {
      return std::ranges::any_of(directories,
                                 [&](const sys::Path& at) { return sys::is_present(at / file); });
    });
    if (found == files.end()) continue;
    const bool way_out = ecosystem.preset == "@go";
    proposal.add(std::string(ecosystem.preset),
                 way_out ? "Go's module proxy can carry data to any host" : *found, !way_out);
    if (!ecosystem.profile.empty()) proposal.profiles.emplace_back(ecosystem.profile);
    if (ecosystem.preset == "@npm") proposal.script_runners.emplace_back(ecosystem.profile);
  }
}

/// A file that cannot be read offers none.
std::string devcontainer_image(const sys::Path& project) try {
  for (const char* name : {".devcontainer/devcontainer.json", ".devcontainer.json"}) {
    auto text = sys::read_file(project / name, config::limits::config_bytes, sys::Links::refuse);
    if (!text) continue;
    const config::Document document(name, *std::move(text));
    const config::Json* image = document.root().find("image");
    if (image != nullptr) return config::full_image_reference(sys::trim(image->text)).value_or("");
  }
  return {};
} catch (const sys::Error&) {
  return {};
}

/// A remote's URL without its user, password and ".git".
struct Remote {
  std::string scheme;
  config::Authority server;
  std::string path;
};

std::optional<Remote> parse_remote(Text url) {
  const std::size_t mark = url.find("://");
  const std::string scheme = mark == Text::npos ? "ssh" : sys::lowercase(url.substr(0, mark));
  if (mark != Text::npos) url.remove_prefix(mark + 3);
  const std::size_t end = url.find(mark == Text::npos ? ':' : '/');
  if (end == Text::npos) return std::nullopt;
  const Text authority = url.substr(0, end);
  auto server = config::Authority::parse(authority.substr(authority.rfind('@') + 1));
  const Text path = url.substr(end + 1, url.find_last_not_of('/') - end);
  constexpr Text plain = "abcdefghijklmnopqrstuvwxyz0123456789._~/-";
  if (!server || path.empty() || sys::lowercase(path).find_first_not_of(plain) != Text::npos ||
      fmt::format("/{}", path).find("/.") != Text::npos) {
    return std::nullopt;
  }
  return Remote{scheme, std::move(*server), std::string(path)};
}

void add_remote(Proposal& proposal, const Remote& remote) {
  const std::string host = remote.server.host.url_text();
  if (remote.scheme == "ssh") {
    proposal.add(fmt::format("tcp://{}:{}", host, remote.server.port.value_or(22)),
                 R"(git over ssh, pushes too; needs "with": ["ssh-agent"])", false);
  }
  if (host == "github.com") {
    proposal.add("@github", "fetches, cannot push", true);
    const Text path = remote.path;
    if (remote.scheme == "ssh" || std::ranges::count(path, '/') != 1) return;
    proposal.add(fmt::format("@github-push:{}",
                             path.substr(0, path.size() - (path.ends_with(".git") ? 4 : 0))),
                 R"(pushes; needs "with": ["github"])", false);
  } else if (remote.scheme == "https" || remote.scheme == "http") {
    const std::string url =
        fmt::format("{}://{}{}/{}", remote.scheme, host,
                    remote.server.port ? fmt::format(":{}", *remote.server.port) : "", remote.path);
    proposal.add("GET " + url + "/info/refs", "git fetch", true);
    proposal.add("POST " + url + "/git-upload-pack", "git fetch", true);
    proposal.add("POST " + url + "/git-receive-pack", "git push", false);
  }
}

void add_remotes(Proposal& proposal, const sys::Path& project) {
  namespace git = workspace::git;
  const auto repository = git::find_repository(project);
  if (!repository) return;
  const auto settings =
      git::parse_config(git::read_plain(repository->common / "config").value_or(""));
  for (const git::Entry& entry : settings.value_or(git::Config())) {
    if (!entry.is_one_of("remote.*.url")) continue;
    if (const auto remote = parse_remote(entry.value.value_or(""))) add_remote(proposal, *remote);
  }
}

std::string render(Proposal proposal) {
  std::string text =
      "// What sandboxes may do in this project. After an edit, run: devbox trust\n"
      "{\n  \"network\": {\n    \"allow\": [\n";
  // The rules in force come last, so that the list needs no trailing comma.
  std::ranges::stable_sort(proposal.lines, {}, &Proposal::Line::active);
  for (const Proposal::Line& line : proposal.lines) {
    const bool last = line.active && &line == &proposal.lines.back();
    text += fmt::format("      {}{}{}  // {}\n", line.active ? "" : "// ", line.rule,
                        last ? "" : ",", line.reason);
  }
  if (proposal.lines.empty()) text += "      // Add to this list with: devbox allow HOST\n";
  text +=
      "    ]\n  },\n"
      "  // Time for a malicious release to be found and withdrawn. \"allow_new\" lists "
      "exceptions.\n"
      "  \"packages\": {\"min_age\": \"48h\"},\n";
  if (!proposal.image.empty()) {
    text += fmt::format("  // \"image\": {},  // the system's files from devcontainer.json\n",
                        config::json_string(proposal.image));
  }
  if (!proposal.script_runners.empty()) {
    for (std::string& tool : proposal.script_runners) {
      tool = fmt::format(R"(    "{}": {{"network": {{"publish": "auto"}}}})", tool);
    }
    text += fmt::format(
        "  // Dev servers are reachable on the host's 127.0.0.1.\n  \"tools\": {{\n{}\n  }},\n",
        fmt::join(proposal.script_runners, ",\n"));
  }
  std::ranges::transform(proposal.profiles, proposal.profiles.begin(), config::json_string);
  return text + fmt::format(
                    "  // The tools that work when typed in `devbox shell` or `devbox auto`.\n"
                    "  \"profiles\": [{}]\n}}\n",
                    fmt::join(proposal.profiles, ", "));
}

int init(bool yes) {
  const auto locations = config::Locations::discover();
  const sys::Path file = locations.project_file();
  const std::string name = config::display_path(file, locations);
  if (sys::is_within(locations.real_home, locations.project)) {
    throw sys::Error(
        locations.project.native() + " holds your whole home, so it cannot be a project",
        "change to the directory of one project");
  }
  if (std::filesystem::exists(std::filesystem::symlink_status(file))) {
    throw sys::Error(name + " already exists",
                     "add to it with devbox allow, or remove it to start anew");
  }
  Proposal proposal;
  add_agents(proposal, locations);
  add_ecosystems(proposal, locations.project);
  add_remotes(proposal, locations.project);
  proposal.image = devcontainer_image(locations.project);
  const std::string text = render(std::move(proposal));
  config::ProjectFile checked(locations, file, text);
  fmt::print("{}", text);
  std::fflush(stdout);
  if (!confirm_unless(yes, fmt::format("Write this to {} and trust it?", name))) return 1;
  checked.trust(locations);
  sys::replace_file(file, text, 0644, sys::Links::refuse);
  runtime::record_event(locations, audit::events::policy, "wrote and trusted " + name);
  say("wrote and trusted " + name);
  return 0;
}

void declare(Command& command) {
  const auto yes = std::make_shared<bool>(false);
  command.flag("-y,--yes", *yes, "Do not ask");
  command.example("devbox init");
  command.action([yes] { return init(*yes); });
}

const Registration registration("init",
                                "Write a .devbox.json from the project's lockfiles and remotes",
                                declare);

}  // namespace
}  // namespace devbox::cli
