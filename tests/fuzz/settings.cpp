// A project's file, read against the schema: it is refused with a place, and if it counts as
// granting nothing, it grants nothing.
#include "tests/config/machine.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace config;

void check_grants_nothing(const Settings& settings) {
  const NetworkSettings& network = settings.network;
  require(network.mode == Mode::deny && network.unknown == Unknown::deny);
  require(network.allow.empty() && network.private_ranges.empty() && network.host_ports.empty());
  require(network.judge_command.empty() && network.upstream.ca_files.empty());
  require(settings.fs.read.empty() && settings.fs.write.empty() && settings.fs.reveal.empty());
  require(settings.env.pass.empty() && settings.env.set.empty() && settings.env.path.empty());
  require(settings.with.empty() && !settings.ptrace && settings.profiles.empty());
  require(settings.secrets.empty() && settings.logins.empty() && settings.model_hosts.empty());
}

}  // namespace

void examine(std::string_view input) {
  static const Machine machine;
  static const Locations locations = machine.locations();
  try {
    if (!ProjectFile(locations, locations.project_file(), std::string(input)).grants().empty())
      return;
  } catch (const sys::Error& error) {
    return require(std::string_view(error.what()).find(".devbox.json:") != std::string_view::npos);
  }
  // Some presets would have a package manager asked, and an escape can spell one.
  if (input.find_first_of("@\\") != input.npos) return;
  machine.untrusted(input);
  check_grants_nothing(machine.load({.command = {"tool"}}));
}

}  // namespace devbox::fuzz
