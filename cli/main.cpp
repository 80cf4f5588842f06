#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#include "cli/command.hpp"
#include "cli/setup/shims.hpp"
#include "runtime/plan/outer_sandbox.hpp"
#include "sandbox/engine/roles.hpp"

namespace {

/// The other commands work on the host's state. In a sandbox they would find a private home, and
/// report or change something that has no effect.
bool works_inside(const std::vector<std::string>& words) {
  constexpr std::array commands = {"run", "shell", "auto", "shim", "complete", "manual", "help"};
  if (words.size() > 1 && words[0] == "policy" && words[1] == "schema") return true;
  return words.empty() || words[0].starts_with('-') || std::ranges::count(commands, words[0]) > 0 ||
         words.back() == "--help" || words.back() == "-h";
}

}  // namespace

int main(int argc, char** argv) {
  using namespace devbox::cli;
  std::vector<std::string> words(argv + 1, argv + argc);
  if (argc > 0) devbox::sandbox::engine::take_role(argv[0], words);
  if (!works_inside(words) && ::access(devbox::runtime::OuterSandbox::path, F_OK) == 0) {
    say("this is a sandbox, and `devbox " + words[0] + "` works only outside: run it on the host");
    return 2;
  }
  // With this ignored, as some supervisors leave it, no child could be waited for.
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  hide_shims();
  return run_command_line(std::move(words));
}
