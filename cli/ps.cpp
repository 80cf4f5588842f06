#include <fmt/core.h>

#include "audit/json_text.hpp"
#include "cli/command.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using Status = runtime::to_run::GetStatus::Reply;

/// `status` is empty for a run that does not answer.
std::string as_row(const std::string& id, const std::optional<Status>& status,
                   const config::Locations& locations) {
  if (!status) return id + "  (suspended)\n";
  std::string ports;
  for (const auto& [port, host_port] : status->published) {
    ports += fmt::format("  127.0.0.1:{}->{}", host_port, port);
  }
  return fmt::format("{:<23} {:<8} {:<9} {:<12} {}{}\n", id, status->pid, name(status->mode),
                     sys::printable(status->command),
                     sys::printable(config::display_path(status->project, locations)), ports);
}

std::string as_json(const std::string& id, const std::optional<Status>& status) {
  std::string text;
  audit::JsonObject object(text);
  object.text("run", id).text("state", status ? "running" : "suspended");
  if (status) {
    object.key("pid") += std::to_string(status->pid);
    object.text("mode", name(status->mode))
        .text("command", status->command)
        .text("project", status->project.native());
    audit::JsonObject ports(object.key("published"));
    for (const auto& [port, host_port] : status->published)
      ports.key(std::to_string(port)) += std::to_string(host_port);
    ports.close();
  }
  object.close_line();
  return text;
}

int list_runs(bool json) {
  const auto locations = config::Locations::discover();
  if (!json) fmt::print("{:<23} {:<8} {:<9} {:<12} PROJECT\n", "RUN", "PID", "MODE", "COMMAND");
  for (const runtime::LiveRun& run : runtime::live_runs(locations, runtime::Runs::of_user)) {
    std::optional<Status> status;
    try {
      status = run.call(runtime::to_run::GetStatus{}, std::chrono::seconds(2));
      if (!status) continue;
    } catch (const sys::Error&) {
      status.reset();
    }
    fmt::print("{}", json ? as_json(run.id, status) : as_row(run.id, status, locations));
  }
  return 0;
}

void declare(Command& command) {
  const auto json = std::make_shared<bool>();
  command.flag("--json", *json, "Print one JSON object for each run");
  command.example("devbox ps");
  command.action([json] { return list_runs(*json); });
}

const Registration registration("ps", "List your live runs", declare);

}  // namespace
}  // namespace devbox::cli
