#include <fmt/core.h>

#include "cli/command.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Flags {
  std::string run;
  bool stop = false;
  std::vector<std::string> ports;
};

std::uint16_t parse_port(const std::string& text) {
  const auto number = sys::parse_number(sys::trim(text)).value_or(0);
  if (number == 0 || number > UINT16_MAX) {
    throw sys::Error(fmt::format("\"{}\" is not a port from 1 to 65535", text),
                     "the sandbox's port comes first, then the host's: devbox forward 3000 8080");
  }
  return static_cast<std::uint16_t>(number);
}

int forward(const Flags& flags) {
  const std::uint16_t port = parse_port(flags.ports.front());
  const std::uint16_t host_port = parse_port(flags.ports.back());
  const auto run = runtime::choose_live_run(config::Locations::discover(), flags.run);
  if (flags.stop) {
    run.require(runtime::to_run::Unpublish{port});
    say(fmt::format("port {} is no longer published", port));
  } else {
    run.require(runtime::to_run::Publish{port, host_port});
    say(fmt::format("port {} is published at 127.0.0.1:{} until the run ends", port, host_port));
  }
  return 0;
}

void declare(Command& command) {
  const auto flags = std::make_shared<Flags>();
  command.option("--run", "ID", flags->run, "The run, if this project has several");
  command.flag("--stop", flags->stop, "Stop publishing the port");
  command.words("PORT", flags->ports, 1, 2, "The sandbox's port, then the host's if it differs");
  command.example("devbox forward 3000");
  command.example("devbox forward 3000 8080");
  command.action([flags] { return forward(*flags); });
}

const Registration registration("forward", "Publish a live run's port on the host's 127.0.0.1",
                                declare);

}  // namespace
}  // namespace devbox::cli
