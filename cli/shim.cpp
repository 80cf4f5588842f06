#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/nested.hpp"
#include "cli/setup/host_scripts.hpp"
#include "cli/setup/shims.hpp"
#include "cli/trust_prompt.hpp"
#include "runtime/launch.hpp"
#include "runtime/log/events.hpp"
#include "sys/digest.hpp"
#include "sys/text.hpp"

/// `devbox shim`, which the shims start, and `devbox outside`, which gets around them.
namespace devbox::cli {
namespace {

std::vector<std::string> named(std::vector<std::string> command) {
  if (command.empty()) throw sys::Error("no command to run", "name one after the flags");
  return command;
}

int run_outside(const std::vector<std::string>& command, const sys::Path& program) {
  try {
    // Only the program's name, since arguments may hold secrets.
    if (!runtime::OuterSandbox::find()) {
      runtime::record_event(config::Locations::discover(), audit::events::outside,
                            program.filename());
    }
  } catch (const sys::Error& error) {
    say(std::string("this is missing from the log: ") + error.what());
  }
  return exec_command(command);
}

/// Prompts, editors and installers ask for it in any directory.
bool asks_for_version(const std::vector<std::string>& command) {
  const std::string& last = command.back();
  const bool is_module = command.size() == 4 && command[1] == "-m";
  return (command.size() == 2 || is_module) &&
         (last == "--version" || last == "-v" || last == "-V" || last == "--help" || last == "-h" ||
          (last == "version" && (command[0] == "go" || command[0] == "cargo")));
}

/// Starts anew with an empty directory as the project. Returns if this is already that.
void retry_in_empty_project(const std::vector<std::string>& command) {
  const sys::Path empty = config::Locations::discover().real_home / ".cache/devbox/empty";
  sys::make_private_directories(empty);
  std::error_code error;
  if (std::filesystem::equivalent(empty, ".", error) || ::chdir(empty.c_str()) < 0) return;
  std::vector<std::string> again{"/proc/self/exe", "shim"};
  again.insert(again.end(), command.begin(), command.end());
  exec_command(again);
}

/// Tells that a variable has changed, and too little to give away its value.
std::string fingerprint(const std::string& name, const std::string& value) {
  return sys::sha256_hex(name + '=' + value).substr(0, 8);
}

int print_baseline() {
  for (const auto& [name, value] : sandbox::host_environment())
    fmt::print("{}:", fingerprint(name, value));
  return 0;
}

/// The variables that were set or changed after the shell's start-up files.
std::vector<std::string> given_variables() {
  const char* baseline = std::getenv(baseline_variable);
  if (baseline == nullptr) return {};
  const auto known = sys::split(baseline, ':');
  std::vector<std::string> names;
  for (const auto& [name, value] : sandbox::host_environment()) {
    if (std::ranges::count(known, fingerprint(name, value)) == 0) names.push_back(name);
  }
  return names;
}

int launch_for_shim(config::Request request) {
  const auto locations = config::Locations::discover();
  if (const sys::Path node = host_interpreter(request.command, locations); !node.empty()) {
    say(config::display_path(request.command[1], locations) +
        " is your own script, and runs outside the sandbox");
    request.command[0] = node;
    restore_shims();
    return run_outside(request.command, request.command[1]);
  }
  request.given_variables = given_variables();
  if (!asks_for_version(request.command))
    return runtime::launch({locations, request, load_settings_asking(locations, request)}, {});
  try {
    return runtime::launch({locations, request, config::load_settings(locations, request)},
                           {.quiet = true});
  } catch (const sys::Error&) {
    retry_in_empty_project(request.command);
    throw;
  }
}

/// The user typed the tool's name and may have forgotten devbox, so a failure names the way out.
int run_shim(const config::Request& request) {
  if (const auto outer = runtime::OuterSandbox::find())
    return run_nested(*outer, request, false, false);
  try {
    return launch_for_shim(request);
  } catch (const sys::Error& error) {
    say(error.what());
    if (!error.remedy().empty()) say(error.remedy());
    say(fmt::format("to run it without a sandbox: devbox outside {} ...",
                    sys::shell_word(request.command[0])));
    return runtime::launch_failure;
  }
}

void declare_shim(Command& command) {
  const auto words = std::make_shared<std::vector<std::string>>();
  const auto baseline = std::make_shared<bool>();
  command.flag("--baseline", *baseline, "For the shell's hook: print a digest of the variables");
  command.rest("COMMAND", *words, "The tool and its arguments");
  command.example("devbox shim npm install");
  command.action(
      [=] { return *baseline ? print_baseline() : run_shim({.command = named(*words)}); },
      runtime::launch_failure);
}

void declare_outside(Command& command) {
  const auto words = std::make_shared<std::vector<std::string>>();
  command.rest("COMMAND", *words, "The command and its arguments");
  command.example("devbox outside npm install --global typescript");
  command.action([words] { return run_outside(*words, named(*words)[0]); },
                 runtime::launch_failure);
}

const Registration shim("shim", "", declare_shim);
const Registration outside("outside", "Run a command with no shims and no sandbox",
                           declare_outside);

}  // namespace
}  // namespace devbox::cli
