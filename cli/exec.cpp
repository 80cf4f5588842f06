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
  std::vector<std::string> env;
  std::vector<std::string> command;
};

/// As for `run`, a name alone passes the host's value, if there is one.
void set_variable(std::map<std::string, std::string>& environment, const std::string& setting) {
  const std::string name = setting.substr(0, setting.find('='));
  if (name.empty() || name.find('*') != name.npos) {
    throw sys::Error("--env takes a variable's whole name", "write NAME or NAME=VALUE");
  }
  const char* value = name == setting ? std::getenv(name.c_str()) : &setting[name.size() + 1];
  if (value != nullptr) environment[name] = value;
}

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
  for (const std::string& setting : flags.env) set_variable(target.environment, setting);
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
  command.option("--env", "NAME[=VALUE]", flags->env, "Pass or set a variable for this command");
  command.rest("COMMAND", flags->command, "The command and its arguments");
  command.example("devbox exec bash");
  command.action([flags] { return execute(*flags); }, runtime::launch_failure);
}

const Registration registration("exec", "Run a command in a live run's sandbox", declare);

}  // namespace
}  // namespace devbox::cli
