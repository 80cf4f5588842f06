#include <cstdlib>

#include "cli/command.hpp"
#include "cli/run/launch.hpp"
#include "cli/run/verbs.hpp"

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
  fill_standard_streams();
  const auto locations = config::Locations::discover();
  Entrance entrance = enter(choose_live_run(locations, flags.run));
  // This command may be on another terminal than the run's.
  if (const char* terminal = std::getenv("TERM")) entrance.environment["TERM"] = terminal;
  const bool in_project = sys::is_within(locations.directory, entrance.project);
  sandbox::Remarks remarks;
  return conclude(sandbox::run_session(entrance.session.get(),
                                       {in_project ? locations.directory : entrance.directory,
                                        flags.command.front(), flags.command, entrance.environment},
                                       remarks));
}

void declare(Command& command) {
  const auto flags = std::make_shared<Flags>();
  command.option("--run", "ID", flags->run, "The run to join, if this project has several");
  command.rest("COMMAND", flags->command, "The command and its arguments");
  command.example("devbox exec bash");
  command.action([flags] { return execute(*flags); }, launch_failure);
}

const Registration registration("exec", "Run a command in a live run's sandbox", declare);

}  // namespace
}  // namespace devbox::cli
