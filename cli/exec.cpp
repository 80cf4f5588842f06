#include <cstdlib>

#include "cli/command.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/launch.hpp"
#include "sys/process.hpp"

namespace devbox::cli {
namespace {

struct Flags {
  std::string run;
  std::vector<std::string> command;
};

int execute(const Flags& flags) {
  if (flags.command.empty()) {
    throw sys::Error("no command to run", "name one after the flags: devbox exec bash");
  }
  runtime::fill_standard_streams();
  const auto locations = config::Locations::discover();
  auto [session, theirs] = sys::make_socket_pair();
  const auto run = runtime::choose_live_run(locations, flags.run);
  auto target = run.require(runtime::to_run::Exec{std::move(theirs)});
  // This command may be on another terminal than the run's.
  if (const char* terminal = std::getenv("TERM")) target.environment["TERM"] = terminal;
  const bool in_project = sys::is_within(locations.directory, target.project);
  sandbox::NoticeQueue notices;
  auto result = sandbox::run_session(session.get(),
                                     {in_project ? locations.directory : target.directory,
                                      flags.command.front(), flags.command, target.environment},
                                     notices);
  for (sandbox::OutputFile& output : result.open_outputs) {
    // A run that is ending leaves no writer, but may have left output since the command's end.
    runtime::to_run::CopyOutput handover{std::move(output)};
    if (!run.call(handover)) handover.output.copy();
  }
  return runtime::report_exit(result);
}

void declare(Command& command) {
  const auto flags = std::make_shared<Flags>();
  command.option("--run", "ID", flags->run, "The run to join, if this project has several");
  command.rest("COMMAND", flags->command, "The command and its arguments");
  command.example("devbox exec bash");
  command.action([flags] { return execute(*flags); }, runtime::launch_failure);
}

const Registration registration("exec", "Run a command in a live run's sandbox", declare);

}  // namespace
}  // namespace devbox::cli
