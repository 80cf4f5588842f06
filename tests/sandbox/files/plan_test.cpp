#include "sandbox/files/plan.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "sandbox/files/claude.hpp"
#include "sandbox/files/home.hpp"
#include "sys/resolved_path.hpp"
#include "tests/scratch.hpp"
#include "workspace/rules/agent_settings.hpp"

using namespace devbox;
using namespace devbox::sandbox;
using sys::Path;
using Kind = Mount::Kind;
namespace fs = std::filesystem;

namespace {

struct Machine {
  Machine() { fs::create_directories(project); }

  FilePlan plan() {
    request.directory = project;
    return plan_files(settings, config::Locations::at(home, project), request);
  }

  Path program(const std::string& name, std::string_view content = "") const {
    Path path = scratch.write(name, content);
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  bool has(Kind kind, const Path& target) {
    const auto mounts = plan().mounts;
    return std::any_of(mounts.begin(), mounts.end(), [&](const Mount& mount) {
      return mount.kind == kind && mount.target == target;
    });
  }

  tests::Scratch scratch;
  Path home = scratch.path() / "home";
  Path project = home / "code/app";
  config::Settings settings;
  FileRequest request;
};

}  // namespace

TEST_CASE_FIXTURE(Machine, "planning changes nothing and seals the project's surroundings") {
  CHECK(has(Kind::writable, project));
  CHECK(has(Kind::seal, home / "code"));
  CHECK(sys::children_of(home) == std::vector{home / "code"});
  settings.fs.project_writable = false;
  CHECK(has(Kind::read_only, project));
}

TEST_CASE_FIXTURE(Machine, "writable paths stay clear of the home, stores and devbox's files") {
  for (const char* name : {".ssh/keys", ".config/gh", ".local/state/devbox", "data"}) {
    fs::create_directories(home / name);
  }
  for (const Path& path : {home, scratch.path(), home / ".ssh/keys", home / ".config",
                           home / ".local", home / "missing"}) {
    settings.fs.write = {path};
    CHECK_THROWS_AS(plan(), sys::Error);
  }
  settings.fs.write = {home / "data"};
  CHECK(has(Kind::writable, home / "data"));
}

TEST_CASE_FIXTURE(Machine, "a link in the project chooses no bind source") {
  program("home/private/bin/tool");
  fs::create_directory_symlink(home / "private/bin", project / "bin");
  request.host["PATH"] = project / "bin";
  request.command = {"tool"};
  CHECK_FALSE(has(Kind::read_only, home / "private/bin"));
  settings.fs.read = {project / "bin"};
  CHECK_THROWS_AS(plan(), sys::Error);
}

TEST_CASE_FIXTURE(Machine, "a command brings its package and its interpreter") {
  const Path interpreter = program("home/lang/bin/lang");
  const Path script = program("home/npm/node_modules/tool/cli", "#!" + interpreter.native() + "\n");
  fs::create_directories(home / "bin");
  fs::create_symlink(script, home / "bin/tool");
  request.host["PATH"] = home / "bin";
  request.command = {"tool"};
  CHECK(plan().program == home / "bin/tool");
  CHECK(has(Kind::read_only, home / "npm/node_modules"));
  CHECK(has(Kind::read_only, home / "lang/bin"));
  CHECK_FALSE(has(Kind::read_only, home / "lang"));
  request.command = {"absent"};
  CHECK(plan().program.empty());
}

TEST_CASE_FIXTURE(Machine, "a broad bind hides the stores in it, wherever they link to") {
  scratch.write("home/dotfiles/ssh/id_rsa", "key");
  scratch.write("home/.cargo/credentials.toml", "token");
  fs::create_directory_symlink("dotfiles/ssh", home / ".ssh");
  settings.fs.read = {home};
  CHECK(has(Kind::read_only, home / "dotfiles"));
  CHECK(has(Kind::scratch, home / "dotfiles/ssh"));
  CHECK(has(Kind::cover, home / ".cargo/credentials.toml"));
}

TEST_CASE_FIXTURE(Machine, "the environment is an allow-list") {
  request.host = {{"LANG", "C"}, {"TOKEN", "x"},   {"MY_A", "a"},
                  {"MY_B", "b"}, {"PATH", "/bin"}, {"PIP_INDEX_URL", "https://u:p@example.com"}};
  request.withheld = {"MY_B"};
  settings.env.pass = {"MY_*"};
  settings.env.path = {"/first"};
  const Environment environment = plan().environment;
  CHECK(environment.at("LANG") == "C");
  CHECK(environment.at("MY_A") == "a");
  CHECK(environment.at("PIP_INDEX_URL") == "https://example.com");
  CHECK(environment.at("PATH") == "/first:/bin");
  for (const char* name : {"TOKEN", "MY_B", "HTTPS_PROXY"}) {
    CHECK_FALSE(environment.contains(name));
  }
}

TEST_CASE_FIXTURE(Machine, "the private home follows no link that a sandbox left") {
  const Path victim = scratch.write("victim/file", "mine");
  fs::create_directories(home / "private");
  fs::create_directory_symlink(victim.parent_path(), home / "private/directory");
  fs::create_symlink(victim, home / "private/file");
  const PrivateHome made(home / "private", {{HomeEntry::Kind::file, "directory/file", "ours"},
                                            {HomeEntry::Kind::file, "file", "ours"}});
  CHECK(sys::read_file(victim, 9, sys::Links::refuse) == "mine");
  CHECK(sys::read_file(home / "private/directory/file", 9, sys::Links::refuse) == "ours");
  CHECK(sys::read_file(home / "private/file", 9, sys::Links::refuse) == "ours");
}

TEST_CASE("Claude Code's directory names count UTF-16 units") {
  CHECK(claude_project_name("/home/a_b/x.y") == "-home-a-b-x-y");
  CHECK(claude_project_name("/é😀z") == "----z");
}

TEST_CASE("Claude Code's settings lose their secrets and keep the rest") {
  const std::string kept = workspace::settings_without_secrets(R"json({
    "model": "opus", "apiKeyHelper": "print-gone",
    "env": {"MY_TOKEN": "gone", "DB": "pg://u:gone@db", "MAX_THINKING_TOKENS": "9"},
    "permissions": {"allow": ["Bash(ls)", "Bash(curl -H 'Authorization: Bearer gone')"]}})json");
  CHECK(kept.find("gone") == std::string::npos);
  for (const char* word : {"opus", "MAX_THINKING_TOKENS", "Bash(ls)"}) {
    CHECK(kept.find(word) != std::string::npos);
  }
}
