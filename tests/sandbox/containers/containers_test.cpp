#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "sandbox/containers/names.hpp"
#include "sandbox/containers/subordinate_ids.hpp"

namespace devbox::sandbox::containers {
namespace {

TEST_CASE("the user's largest sound range of subordinate ids counts") {
  const auto range = [](std::string_view file) { return largest_range(file, "ada", 1000); };
  CHECK((range("bob:1:900000\nada:100:10\n1000:200000:65536\r\n") == IdRange{200000, 65536}));
  for (const char* file : {"", "adam:100:10", "ada:0:10", "ada:100:0", "ada:100", "ada:x:y",
                           "ada:4294967290:10", ":100:10"}) {
    CHECK_FALSE(range(file).has_value());
  }
}

TEST_CASE("a process of the engine is named after its container") {
  struct Process {
    int parent;
    std::string line;
  };
  const std::map<int, Process> processes{{2, {1, "podman system service"}},
                                         {3, {1, "/usr/bin/conmon -n web"}},
                                         {4, {3, "conmon -n other"}},
                                         {5, {4, "curl"}},
                                         {6, {1, "pasta --pid /run/containers/links/db"}}};
  const auto describe = [&](int pid) {
    return describe_engine_process(pid, [&](int each, const char* file) {
      Process process = processes.at(each);
      std::ranges::replace(process.line, ' ', '\0');
      return std::string_view(file) == "cmdline"
                 ? process.line
                 : "Name:\tx\nPPid:\t" + std::to_string(process.parent) + "\n";
    });
  };
  CHECK(describe(2) == "container engine");
  CHECK(describe(5) == "container web");
  CHECK(describe(6) == "container db");
}

}  // namespace
}  // namespace devbox::sandbox::containers
