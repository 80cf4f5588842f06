#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/fork/flags.hpp"
#include "cli/nested.hpp"
#include "cli/policy_flags.hpp"
#include "cli/trust_prompt.hpp"
#include "runtime/describe.hpp"
#include "runtime/launch.hpp"

namespace devbox::cli {
namespace {

struct Flags {
  config::Request request;
  runtime::LaunchOptions options;
  ForkFlags fork;
  bool dry_run = false;
};

int run(Flags& flags) {
  flags.options.fork = flags.fork.request();
  if (flags.request.command.empty()) {
    throw sys::Error("no command to run", "name one after the flags: devbox run --proxy claude");
  }
  if (const auto outer = runtime::OuterSandbox::find()) {
    if (flags.options.fork.wanted()) refuse_nested("--fork");
    return run_nested(*outer, flags.request, flags.options.quiet, flags.dry_run);
  }
  const auto locations = config::Locations::discover();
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
