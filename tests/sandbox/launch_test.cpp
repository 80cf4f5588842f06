#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sandbox/bwrap.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/channels/docker.hpp"
#include "sandbox/owners.hpp"
#include "sandbox/step.hpp"
#include "tests/scratch.hpp"

namespace devbox::sandbox {
namespace {

std::string described(std::initializer_list<std::string_view> words, const char* directory = "/p") {
  return describe_command(words, directory);
}

TEST_CASE("a process is named by program and script, never by an argument") {
  CHECK(described({"/usr/bin/curl", "-u", "secret"}) == "curl");
  CHECK(described({"python3.11", "-u", "tools/x.py", "secret"}) == "python3.11 x.py");
  CHECK(described({"python3", "-m", "pip", "secret"}) == "python3 pip");
  CHECK(described({"node", "-e", "secret"}) == "node");
  CHECK(described({"node", "--token", "secret", "x.js"}) == "node");
  CHECK(described({"node", "--eval=go()", "secret"}) == "node");
  CHECK(described({"java", "--module=app/a.Main", "secret"}) == "java");
  CHECK(described({"php", "-B", "secret"}) == "php");
  CHECK(described({"bash", "run", "secret"}) == "bash run");
  CHECK(described({"deno", "run", "--allow-net=a.test", "x.ts", "secret"}) == "deno x.ts");
  CHECK(described({"bash", "-lc", "secret"}) == "bash");
  CHECK(described({"npm install https://u:secret@example.com/x", ""}) == "npm");
  CHECK(described({"node", "install.js"}, "/p/node_modules/x") ==
        "node install.js in node_modules/x");
  CHECK(described({"node", "node_modules/a/node_modules/@s/b/lib/c.js"}) ==
        "node c.js from node_modules/@s/b");
  CHECK(described({"node", "node_modules/.bin/vite"}) == "node vite");
}

TEST_CASE("the init is placed before its directory is sealed, and contents go by descriptor") {
  using enum Mount::Kind;
  const std::vector<Mount> mounts{
      {scratch, "/run"}, {cover, "/etc/x", {}, "hidden", 0444}, {seal, "/"}};
  const BwrapCall call = bwrap_call(mounts, 1000, 100);
  const std::string line = fmt::format("{}", fmt::join(call.arguments, " "));
  CHECK(
      line.ends_with("--tmpfs /run --perms 0444 --ro-bind-data 4 /etc/x --perms 0555 --file 5 "
                     "/run/devbox/init --remount-ro / --chdir / -- /run/devbox/init"));
  CHECK(call.contents.at(0) == "hidden");
}

TEST_CASE("the Docker API is open for listing, logs and inspection alone") {
  for (const char* target : {"/_ping", "/v1.43/version", "/containers/json?all=1", "/images/json",
                             "/v1.43/containers/web/logs?follow=1"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::listing);
    CHECK(classify_docker_call("POST", target) == DockerCall::refused);
  }
  for (const char* target : {"/containers/web/json", "/containers/json/json",
                             "/v1.43/images/example.com/a/b:1/json?x=/logs"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::inspection);
  }
  for (const char* target :
       {"", "/", "/v1.43", "/v1.43/", "/info", "/secrets", "/images/a/get", "/images/a/history",
        "/containers/web/archive?path=/json", "/containers/web/json/", "/containers/../logs",
        "/containers/a%2fjson%3f/logs", "/containers//logs", "/_ping?\nX", "http://h/_ping"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::refused);
  }
}

TEST_CASE("limits go below the nearest cgroup that hands down their controllers") {
  const tests::Scratch root;
  for (const auto& [name, enabled] :
       {std::pair{"user", "cpu memory pids\n"}, {"user/app", "pids\n"}, {"user/app/scope", "\n"}}) {
    root.write(std::string(name) + "/cgroup.subtree_control", enabled);
    root.write(std::string(name) + "/cgroup.procs", "");
  }
  const sys::Path own = root.path() / "user/app/scope";
  CHECK(delegated_cgroup(root.path(), own, {"pids"}) == root.path() / "user/app");
  CHECK(delegated_cgroup(root.path(), own, {"memory", "pids"}) == root.path() / "user");
  CHECK_FALSE(delegated_cgroup(root.path(), own, {"io"}));
}

TEST_CASE("the install command follows the distribution's family") {
  CHECK(install_command("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n", "passt") ==
        "sudo apt install passt");
  CHECK(install_command("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", "passt") ==
        "sudo dnf install passt");
  CHECK(install_command("ID=nixos\nHOME_URL=arch", "passt") == "install the package passt");
}

}  // namespace
}  // namespace devbox::sandbox
