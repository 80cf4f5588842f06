#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/nested.hpp"
#include "cli/trust_prompt.hpp"
#include "runtime/launch.hpp"
#include "runtime/log/events.hpp"
#include "sys/text.hpp"

/// `devbox shim`, which the shims start, and `devbox outside`, which gets around them.
namespace devbox::cli {
namespace {

std::vector<std::string> named(std::vector<std::string> command) {
  if (command.empty()) throw sys::Error("no command to run", "name one after the flags");
  return command;
}

/// The user typed the tool's name and may have forgotten devbox, so a failure names the way out.
int run_shim(const config::Request& request) {
  if (const auto outer = runtime::OuterSandbox::find())
    return run_nested(*outer, request, false, false);
  try {
    const auto locations = config::Locations::discover();
    return runtime::launch(
        runtime::RunPlan(locations, request, load_settings_asking(locations, request)), {});
  } catch (const sys::Error& error) {
    say(error.what());
    if (!error.remedy().empty()) say(error.remedy());
    say(fmt::format("to run it without a sandbox: devbox outside {} ...",
                    sys::shell_word(request.command[0])));
    return runtime::launch_failure;
  }
}

int run_outside(const std::vector<std::string>& command) {
  try {
    // Only the program's name, since arguments may hold secrets.
    if (!runtime::OuterSandbox::find()) {
      runtime::record_event(config::Locations::discover(), audit::events::outside,
                            sys::Path(command[0]).filename());
    }
  } catch (const sys::Error& error) {
    say(std::string("this is missing from the log: ") + error.what());
  }
  return exec_command(command);
}

void declare_shim(Command& command) {
  const auto words = std::make_shared<std::vector<std::string>>();
  command.rest("COMMAND", *words, "The tool and its arguments");
  command.example("devbox shim npm install");
  command.action([words] { return run_shim({.command = named(*words)}); }, runtime::launch_failure);
}

void declare_outside(Command& command) {
  const auto words = std::make_shared<std::vector<std::string>>();
  command.rest("COMMAND", *words, "The command and its arguments");
  command.example("devbox outside npm install --global typescript");
  command.action([words] { return run_outside(named(*words)); }, runtime::launch_failure);
}

const Registration shim("shim", "", declare_shim);
const Registration outside("outside", "Run a command with no shims and no sandbox",
                           declare_outside);

}  // namespace
}  // namespace devbox::cli
