#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/fork_flags.hpp"
#include "cli/nested.hpp"
#include "cli/policy_flags.hpp"
#include "cli/trust_prompt.hpp"
#include "runtime/describe.hpp"
#include "runtime/launch.hpp"
#include "sys/duration.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Flags {
  config::Request request;
  runtime::LaunchOptions options;
  ForkFlags fork;
  bool dry_run = false;
  std::string timeout;
  std::string result;
};

/// A bare number is seconds, as for timeout(1).
std::chrono::seconds read_timeout(const std::string& typed) {
  const std::string text = sys::lowercase(sys::trim(typed));
  const auto time = sys::parse_duration(sys::parse_number(text) ? text + "s" : text);
  if (!time)
    throw sys::Error("--timeout: cannot read \"" + typed + "\"", "write 90s, 15m or 1h30m");
  return *time;
}

void read_program_flags(Flags& flags, const config::Locations& locations) {
  if (!flags.timeout.empty()) flags.options.timeout = read_timeout(flags.timeout);
  if (flags.result.empty() || flags.dry_run) return;
  const sys::Path path = config::expand_path(flags.result, locations.home, locations.directory);
  // It stands if the launch fails, where an earlier run's result would mislead.
  flags.options.result.emplace(path, locations.project).write({.exit = runtime::launch_failure});
}

int run(Flags& flags) {
  flags.options.fork = flags.fork.request();
  if (flags.request.command.empty()) {
    throw sys::Error("no command to run", "name one after the flags: devbox run --proxy claude");
  }
  if (const auto outer = runtime::OuterSandbox::find()) {
    if (flags.options.fork.wanted()) refuse_nested("--fork");
    if (!flags.timeout.empty()) refuse_nested("--timeout");
    if (!flags.result.empty()) refuse_nested("--result");
    if (flags.options.fail_on_deny) refuse_nested("--fail-on-deny");
    return run_nested(*outer, flags.request, flags.options.quiet, flags.dry_run);
  }
  const auto locations = config::Locations::discover();
  read_program_flags(flags, locations);
  // Asking for trust would record the answer, and a dry run changes nothing.
  const runtime::RunPlan plan(locations, flags.request,
                              flags.dry_run ? config::load_settings(locations, flags.request)
                                            : load_settings_asking(locations, flags.request));
  if (!flags.dry_run) return runtime::launch(plan, flags.options);
  fmt::print("{}{}", flags.fork.describe(locations),
             describe(plan, runtime::plan_run_files(plan, {})));
  return 0;
}

void declare(Command& command) {
  const auto flags = std::make_shared<Flags>();
  declare_policy_flags(command, flags->request.overrides);
  flags->fork.declare(command);
  command.option("--timeout", "TIME", flags->timeout,
                 "End the command after this long, and exit 124");
  command.flag("--fail-on-deny", flags->options.fail_on_deny,
               "Exit 123 in place of 0 if anything but telemetry was denied");
  command.option("--result", "FILE", flags->result, "Write the run's outcome there, as JSON");
  command.flag("--dry-run", flags->dry_run, "Print the plan and change nothing");
  command.flag("-q,--quiet", flags->options.quiet, "Leave out notes, hints and summaries");
  command.rest("COMMAND", flags->request.command, "The command and its arguments");
  command.example("devbox run --proxy claude");
  command.example("devbox run --allow example.com curl https://example.com");
  command.action([flags] { return run(*flags); }, runtime::launch_failure);
}

const Registration registration("run", "Run a command in a sandbox", declare);

}  // namespace
}  // namespace devbox::cli
