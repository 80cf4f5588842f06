#include <doctest/doctest.h>

#include "config/data/builtin.hpp"
#include "config/data/profiles.hpp"
#include "config/schema/merge.hpp"
#include "tests/config/machine.hpp"

namespace devbox::config {
namespace {

TEST_CASE_FIXTURE(Machine, "layers add to lists and replace the rest, in order") {
  user(R"({"network": {"allow": ["user.test"]}, "env": {"set": {"A": "user", "B": "user"}},
           "projects": {"~/lab/**": {"env": {"set": {"B": "lab", "C": "lab"}}},
                        "~/other/**": {"network": {"allow": ["other.test"]}}}})");
  scratch.write("home/lab/.devbox.json",
                R"({"env": {"set": {"C": "outer", "D": "outer"}}, "fs": {"read": ["data"]}})");
  trusted(R"({"network": {"allow": ["app.test"]}, "env": {"set": {"D": "app", "E": "app"}}})");
  const Settings settings = load({{.allow = {"flag.test"}, .env = {"E=a=b"}}});
  CHECK(settings.env.set ==
        std::map<std::string, std::string>{
            {"A", "user"}, {"B", "lab"}, {"C", "outer"}, {"D", "app"}, {"E", "a=b"}});
  CHECK(settings.fs.read == std::vector{home / "lab/data"});
  for (const char* host : {"user.test", "app.test", "flag.test"}) CHECK(allows(settings, host));
  CHECK_FALSE(allows(settings, "other.test"));
  CHECK(settings.network.allow[1].source == ".devbox.json:1");
}

TEST_CASE_FIXTURE(Machine, "a grant implies its mode unless one is chosen") {
  CHECK(load().network.mode == Mode::deny);
  CHECK(load({{.allow = {"a.test"}}}).network.mode == Mode::allow);
  CHECK(load({{.host_ports = {"5432"}}}).network.mode == Mode::loopback);
  CHECK(load({{.learn = true}}).network.mode == Mode::allow);
  CHECK(load({{.network = "loopback"}}).network.publish_auto);
  CHECK_FALSE(load({{.network = "loopback", .publish = {"3000"}}}).network.publish_auto);
  CHECK_FALSE(load({{.proxy = true}}).network.publish_auto);
  CHECK(failure({{.proxy = true, .net = true}}) ==
        "--proxy and --net ask for different network modes");

  user(R"({"network": {"mode": "deny"}})");
  const Settings settings = load({{.allow = {"a.test"}, .host_ports = {"5432"}}});
  CHECK(settings.network.mode == Mode::deny);
  CHECK(settings.network.host_ports.empty());
  CHECK(settings.notes.size() == 2);
}

TEST_CASE_FIXTURE(Machine, "a tools entry applies to its command alone") {
  trusted(R"({"tools": {"make": {"network": {"mode": "loopback"}}}, "network": {"mode": "all"}})");
  CHECK(load({.command = {"/usr/bin/make"}}).network.mode == Mode::loopback);
  CHECK(load({.command = {"ls"}}).network.mode == Mode::all);
}

TEST_CASE_FIXTURE(Machine, "mistakes are named with their place and a guess") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"network": {"alow": []}})",
       R"(1:14: unknown key "alow" in "network" (did you mean "allow"?))"},
      {R"({"allow": []})", R"(1:2: unknown key "allow" (did you mean "allow" in "network"?))"},
      {R"({"network.mode": "all"})",
       R"(1:2: unknown key "network.mode" (did you mean "mode" in "network"?))"},
      {R"({"network": {"deny": "a.test"}})", R"(1:22: "network.deny" takes a list, not a string)"},
      {R"({"network": {"mode": "al"}})",
       R"(1:22: unknown value "al" for "network.mode" (did you mean "all"?))"},
      {R"({"network": {"deny": ["@pipy"]}})",
       R"(1:23: unknown preset "@pipy" (did you mean "@pypi"?))"},
      {R"({"network": {"allow": ["tcp://a.test"]}})",
       R"(1:24: bad rule "tcp://a.test": it needs a port)"},
      {R"({"network": {"publish": [0]}})",
       R"(1:26: "network.publish" takes a whole number from 1 to 65535, not 0)"},
      {R"({"tools": {"x": {"fs": []}}})", R"(1:24: "tools.x.fs" takes an object, not a list)"},
      {R"({"network": {"judge": ["x"]}})", R"(1:14: "network.judge" cannot be set in this file)"},
      {R"({"network": {"upstream": {"url": "x"}}})",
       R"(1:27: "network.upstream.url" cannot be set in this file)"},
      {R"({"credentials": false})", R"(1:2: unknown key "credentials")"},
      {R"([])", R"(1:1: the file takes an object, not a list)"}};
  for (const auto& entry : cases) {
    untrusted(entry.first);
    CHECK(failure() == std::string(".devbox.json:") + entry.second);
  }
}

TEST_CASE_FIXTURE(Machine, "sizes take the usual units") {
  const auto memory = [&](const std::string& size) {
    user(R"({"limits": {"memory": )" + size + "}}");
    return failure().empty() ? load().limits.memory_bytes : 0;
  };
  CHECK(memory("4096") == 4096);
  CHECK(memory(R"("512m")") == 512 << 20);
  CHECK(memory(R"("1 GiB")") == 1 << 30);
  CHECK(memory(R"("1GB")") == 1 << 30);
  CHECK(memory(R"("1.5G")") == 0);
  CHECK(memory(R"("99999999999T")") == 0);
}

TEST_CASE_FIXTURE(Machine, "nothing lifts the organisation's denies or highest mode") {
  scratch.write("policy.json", R"({"network": {"deny": ["paste.test"], "max_mode": "allow"}})");
  const Settings settings = load({{.net = true, .allow = {"*.test"}}});
  CHECK(settings.network.mode == Mode::allow);
  CHECK(settings.notes.size() == 1);
  CHECK(allows(settings, "a.test"));
  CHECK_FALSE(allows(settings, "paste.test"));
  CHECK(load({{.learn = true}}).network.unknown == Unknown::deny);
  scratch.write("policy.json", R"({"network": {"mode": "allow"}})");
  CHECK(failure().ends_with("\"network.mode\" cannot be set in this file"));
}

TEST_CASE_FIXTURE(Machine, "a bare star passes no variables, and the error says why") {
  CHECK_THROWS_WITH(load({{.env = {"*"}}}), doctest::Contains("would pass every variable"));
}

TEST_CASE_FIXTURE(Machine, "a program in the project selects no profile with credentials") {
  const auto install = [&](const std::string& name) {
    const sys::Path program = scratch.write(name, "");
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    return program.native();
  };
  const std::string outside = install("home/bin/claude");
  const std::string inside = install("home/lab/app/bin/claude");
  CHECK(allows(load({.command = {outside}}), "api.anthropic.com"));
  CHECK(load({{.profile = "none"}, {outside}}).network.mode == Mode::deny);
  CHECK(load({{.profile = "claude"}, {inside}}).profile.name == "claude");
  CHECK(load({.command = {"bin/claude"}}).profile.name == "default");
  CHECK(load({.command = {"bin/claude"}}).secrets.empty());

  std::filesystem::create_symlink(inside, home / "claude");
  CHECK(load({.command = {home / "claude"}}).profile.name == "default");
  trusted(R"({"env": {"path": ["bin"]}})");
  CHECK(load({.command = {"claude"}}).profile.name == "default");
}

TEST_CASE_FIXTURE(Machine, "a flag's path may not leave the project through a link") {
  std::filesystem::create_directory_symlink(home, project / "data");
  CHECK(failure({{.write = {"data/notes"}}}).find("leads out of the project") != std::string::npos);
  CHECK(load({{.write = {"~/notes"}}}).fs.write == std::vector{home / "notes"});
}

TEST_CASE_FIXTURE(Machine, "presets grant a capability and not a site") {
  const Settings settings =
      load({{.allow = {"@github", "@github-push:me/app.git", "@go", "@pypi"}}});
  CHECK(allows(settings, "github.com", "POST", "/any/repo.git/git-upload-pack"));
  CHECK(allows(settings, "github.com", "POST", "/me/app.git/git-receive-pack"));
  CHECK_FALSE(allows(settings, "github.com", "POST", "/me/app2.git/git-receive-pack"));
  CHECK_FALSE(allows(settings, "api.github.com", "POST", "/gists"));
  CHECK(allows(settings, "storage.googleapis.com", "GET", "/proxy-golang-org-prod/a.zip"));
  CHECK_FALSE(allows(settings, "storage.googleapis.com", "GET", "/other/a.zip"));
  CHECK_FALSE(allows(settings, "pypi.org", "POST", "/pypi"));
  CHECK(settings.network.allow[0].text == "@github");
  CHECK_FALSE(allows(load({{.net = true, .deny = {"@github"}}}), "api.github.com", "POST"));
  for (const char* preset :
       {"@github-push", "@github-push:me/*", "@github-push:me/..", "@github:me/app"}) {
    CHECK(failure({{.allow = {preset}}}).starts_with("--allow: @github"));
  }
}

TEST_CASE_FIXTURE(Machine, "all built-in data is valid") {
  const Locations where = locations();
  for (const Builtin& file : builtins()) {
    if (file.kind == "files") continue;  // No policy.
    std::string text(file.text);
    for (const std::string_view slot : {"{registry}", "{repository}"}) {
      for (std::size_t at = 0; (at = text.find(slot)) != text.npos;)
        text.replace(at, slot.size(), "a.test");
    }
    const Document document(std::string(file.name), text);
    CHECK_NOTHROW(survey_layer({Origin::builtin, document, where, project}));
  }
  for (const std::string& program : profiled_programs()) {
    CHECK_NOTHROW(profile_documents(profile_for(program)));
  }
}

}  // namespace
}  // namespace devbox::config
