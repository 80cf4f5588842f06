#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/console.hpp"
#include "cli/nested.hpp"
#include "cli/policy_flags.hpp"
#include "cli/setup/shims.hpp"
#include "cli/trust_prompt.hpp"
#include "config/trust/restrictions.hpp"
#include "runtime/launch.hpp"

/// `devbox shell` and `devbox auto`: sandboxes to type commands in.
namespace devbox::cli {
namespace {

std::string users_shell() {
  const char* shell = std::getenv("SHELL");
  return shell != nullptr && shell[0] != '\0' ? shell : "/bin/sh";
}

int open_shell(config::Request request) {
  request.listed_profiles = true;
  if (const auto outer = runtime::OuterSandbox::find())
    return run_nested(*outer, request, false, false);
  const auto locations = config::Locations::discover();
  return runtime::launch(
      runtime::RunPlan(locations, request, load_settings_asking(locations, request)), {});
}

/// A pane closes with its command, and would take the message with it.
int fail_in_view(const sys::Error& error) {
  say(error.what());
  if (!error.remedy().empty()) say(error.remedy());
  say("press Enter to close this pane");
  await_enter();
  return runtime::launch_failure;
}

/// A sandbox can make git remove the file, by checking out a commit without it, and must not get
/// the next pane onto the host that way.
bool is_under_policy(const config::Locations& locations) {
  std::vector<std::string> foreign;
  if (!config::find_project_files(locations, &foreign).empty() || !foreign.empty()) return true;
  const auto losses = config::find_losses(locations, {});
  const sys::Path lost =
      losses.empty() ? config::find_lost_project_file(locations) : losses.front().file;
  if (lost.empty()) return false;
  say(config::display_path(lost, locations) +
      " is gone, and this is still a sandbox. To end that, on the host: devbox trust --revoke");
  return true;
}

int run_auto(std::vector<std::string> command) {
  if (command.empty()) command = {users_shell()};
  if (!is_under_policy(config::Locations::discover())) {
    restore_shims();
    return exec_command(command);
  }
  try {
    return open_shell({.command = command});
  } catch (const sys::Error& error) {
    if (std::getenv("TMUX") == nullptr || ::getsid(0) != ::getpid() || !can_ask()) throw;
    return fail_in_view(error);
  }
}

void declare_shell(Command& command) {
  const auto request = std::make_shared<config::Request>();
  declare_policy_flags(command, request->overrides);
  command.rest("ARGUMENTS", request->command, "For the shell, after --");
  command.example("devbox shell");
  command.example("devbox shell --proxy -- -c 'npm ci && npm test'");
  command.action(
      [request] {
        request->command.insert(request->command.begin(), users_shell());
        return open_shell(*request);
      },
      runtime::launch_failure);
}

void declare_auto(Command& command) {
  const auto words = std::make_shared<std::vector<std::string>>();
  command.rest("COMMAND", *words, "The command and its arguments; your shell by default");
  command.example("tmux set -g default-command 'exec devbox auto $SHELL'");
  command.action([words] { return run_auto(*words); }, runtime::launch_failure);
}

const Registration shell("shell", "Open your shell in a sandbox", declare_shell);
const Registration automatic("auto", "Run a command, in a sandbox if a .devbox.json applies",
                             declare_auto);

}  // namespace
}  // namespace devbox::cli
