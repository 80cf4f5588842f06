#include "runtime/control/calls.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

Words ask(const LiveRun& run, const Words& words, std::span<const int> descriptors = {}) {
  auto reply = run.call(words, descriptors);
  if (!reply) throw sys::Error("run " + run.id + " has ended");
  return std::move(reply->words);
}

/// Without a repository, each directory below a run's project is a project too.
std::vector<LiveRun> runs_around(config::Locations locations) {
  for (;; locations.project = locations.project.parent_path()) {
    auto runs = live_runs(locations, Runs::of_project);
    if (!runs.empty() || !locations.project.has_relative_path()) return runs;
  }
}

}  // namespace

void serve_run_calls(ControlServer& control, const RunPlan& plan, const sandbox::FilePlan& files,
                     const sandbox::Sandbox& sandbox, netfw::Ports& ports) {
  control.on("status", [&](ControlRequest&) {
    Words words{std::to_string(::getpid()), std::string(name(plan.settings.network.mode)),
                plan.locations.project, sys::Path(plan.request.command.front()).filename()};
    for (const auto& [port, host_port] : ports.published()) {
      words.insert(words.end(), {std::to_string(port), std::to_string(host_port)});
    }
    return words;
  });
  control.on("enter", [&](ControlRequest& request) {
    sandbox.add_session(request.descriptors.at(0));
    Words words{plan.locations.project, files.directory};
    for (const auto& [name, value] : files.environment) words.insert(words.end(), {name, value});
    return words;
  });
  control.on("forward", [&](ControlRequest& request) {
    const auto port = static_cast<std::uint16_t>(std::stoi(request.words.at(0)));
    const auto host_port = static_cast<std::uint16_t>(std::stoi(request.words.at(1)));
    if (host_port != 0) {
      ports.publish(port, host_port);
    } else if (!ports.withdraw(port)) {
      throw sys::Error(fmt::format("port {} is not published", port), "see: devbox ps");
    }
    return Words{};
  });
}

std::optional<RunStatus> status_of(const LiveRun& run) {
  const auto reply = run.call({"status"}, {}, std::chrono::seconds(2));
  if (!reply) return std::nullopt;
  const Words& words = reply->words;
  RunStatus status{words.at(0), words.at(1), words.at(2), words.at(3)};
  for (std::size_t i = 4; i + 1 < words.size(); i += 2)
    status.ports.emplace_back(words[i], words[i + 1]);
  return status;
}

ExecTarget enter(const LiveRun& run) {
  auto [ours, theirs] = sys::make_socket_pair();
  const Words words = ask(run, {"enter"}, std::array{theirs.get()});
  ExecTarget target{std::move(ours), words.at(0), words.at(1)};
  for (std::size_t i = 2; i + 1 < words.size(); i += 2) target.environment[words[i]] = words[i + 1];
  return target;
}

void forward_port(const LiveRun& run, std::uint16_t port, std::uint16_t host_port) {
  ask(run, {"forward", std::to_string(port), std::to_string(host_port)});
}

LiveRun choose_live_run(const config::Locations& locations, const std::string& id) {
  auto runs = id.empty() ? runs_around(locations) : live_runs(locations, Runs::of_user);
  std::erase_if(
      runs, [&](const LiveRun& run) { return !run.id.starts_with(id) && !run.id.ends_with(id); });
  if (runs.size() == 1) return runs.front();
  if (runs.empty()) {
    throw sys::Error(id.empty() ? "no run is live in this project" : "no live run is named " + id,
                     "see: devbox ps");
  }
  std::string ids;
  for (const LiveRun& run : runs) ids += " " + run.id;
  throw sys::Error("several runs are live:" + ids,
                   "choose one with --run; the end of its id is enough");
}

}  // namespace devbox::runtime
