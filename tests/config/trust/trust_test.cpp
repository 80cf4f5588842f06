#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "tests/config/machine.hpp"

namespace devbox::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view grant = R"({"network": {"allow": ["a.test"]}})";

/// Makes `path` anew. Birth times are coarse, so it tries until the clock has moved on.
void recreate(const sys::Path& path) {
  const std::string before = DirectoryIdentity::of(path).directory;
  const sys::Path old = path.native() + ".old";
  fs::rename(path, old);
  do {
    fs::remove(path);
    fs::create_directory(path);
  } while (DirectoryIdentity::of(path).directory == before);
  fs::copy(old, path, fs::copy_options::recursive);
}

TEST_CASE_FIXTURE(Machine, "an untrusted file may only tighten") {
  untrusted(R"({"network": {"deny": ["a.test"], "mode": "allow", "allow": []},
                "fs": {"hide": ["*.db"], "project": "ro"}})");
  user(R"({"network": {"mode": "all"}})");
  const Settings settings = load();
  CHECK(settings.network.mode == Mode::allow);
  CHECK(settings.network.deny.size() == 1);
  CHECK_FALSE(settings.fs.project_writable);

  user("{}");
  for (const char* text :
       {R"({"network": {"mode": "loopback"}})", R"({"network": {"allow": ["a.test"]}})",
        R"({"network": {"private": ["10.0.0.0/8"]}})", R"({"network": {"publish": "auto"}})",
        R"({"network": {"unknown": "learn"}})", R"({"fs": {"project": "rw"}})",
        R"({"fs": {"reveal": ["*"]}})", R"({"env": {"set": {"network.mode": "x"}}})",
        R"({"env": {"path": ["bin"]}})", R"({"with": ["x11"]})", R"({"secrets": {"A": {}}})",
        R"({"profiles": ["claude"]})", R"({"tools": {"x": {"ptrace": true}}})",
        R"({"tools": {"ls": {"network": {"mode": "all"}}}})"}) {
    CAPTURE(text);
    untrusted(text);
    CHECK_THROWS_AS(load({.command = {"ls"}}), sys::Error);
  }
}

TEST_CASE_FIXTURE(Machine, "lowering the mode without trust publishes no port") {
  user(R"({"network": {"mode": "allow"}})");
  untrusted(R"({"network": {"mode": "loopback"}})");
  CHECK(load().network.mode == Mode::loopback);
  CHECK_FALSE(load().network.publish_auto);
  trust();
  CHECK(load().network.publish_auto);
}

TEST_CASE_FIXTURE(Machine, "trust is for one content") {
  trusted(grant);
  CHECK(allows(load(), "a.test"));
  untrusted(R"({"network": {"allow": ["b.test"]}})");
  CHECK(failure().starts_with(".devbox.json has changed"));
}

TEST_CASE_FIXTURE(Machine, "trust is for the targets that links had") {
  fs::create_directory(project / "data");
  trusted(R"({"tools": {"x": {"fs": {"write": ["data"]}}}})");
  CHECK(failure().empty());
  fs::remove(project / "data");
  fs::create_directory_symlink(home, project / "data");
  CHECK(failure().find("leads elsewhere") != std::string::npos);
}

TEST_CASE_FIXTURE(Machine, "a new clone at an old path inherits neither trust nor state") {
  trusted(grant);
  make_project_state(locations());
  const sys::Path state = locations().project_state;
  SUBCASE("in a new directory") { recreate(project); }
  SUBCASE("in the same directory") { recreate(project / ".git"); }
  CHECK_THROWS_AS(load(), Untrusted);
  CHECK(locations().project_state != state);
}

TEST_CASE_FIXTURE(Machine, "a directory keeps its trust and state across git init") {
  fs::remove(project / ".git");
  trusted(grant);
  make_project_state(locations());
  const sys::Path state = locations().project_state;
  fs::create_directory(project / ".git");
  make_project_state(locations());
  CHECK(failure().empty());
  CHECK(locations().project_state == state);
}

TEST_CASE_FIXTURE(Machine, "a trust record of version 1 is honoured, and a damaged one is not") {
  untrusted(R"({"ptrace": true})");
  const sys::Path record = trust_record(locations(), project / ".devbox.json");
  scratch.write(
      record,
      fmt::format(
          R"({{"version": 1, "path": "{}/.devbox.json", "directory": "{}", "repository": "", "targets": [],
           "sha256": "f874b18a7a4daad45d4018161ba58ead56251f0a2a2eae469fe3f068d6eaf3cb"}})",
          project.native(), DirectoryIdentity::of(project).directory));
  CHECK(load().ptrace);
  scratch.write(record, "{\"version\": 1, ");
  CHECK_THROWS_AS(load(), Untrusted);
}

TEST_CASE_FIXTURE(Machine, "a link or a FIFO in the file's place stops the launch") {
  SUBCASE("link") { fs::create_symlink(scratch.write("other", "{}"), project / ".devbox.json"); }
  SUBCASE("FIFO") { ::mkfifo((project / ".devbox.json").c_str(), 0600); }
  CHECK_THROWS_AS(load(), sys::Error);
}

TEST_CASE_FIXTURE(Machine, "the project is the work tree, unless that is the home") {
  fs::create_directories(project / "src");
  fs::create_directories(home / ".git");
  CHECK(Locations::at(home, project / "src").project == project);
  CHECK(Locations::at(home, home / "lab").project == home / "lab");
}

}  // namespace
}  // namespace devbox::config
