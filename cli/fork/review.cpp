#include "cli/fork/review.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/load/loader.hpp"
#include "sandbox/fork/overlay.hpp"
#include "sandbox/fork/screen.hpp"

namespace devbox::cli {

namespace fork = sandbox::fork;

ForkReview::ForkReview(const config::Locations& locations, const fork::Fork& fork)
    : locations_(locations) {
  if (fork.holds_project()) {
    config::Settings settings = config::load_settings(locations, {});
    settings.fs.project_writable = true;
    plan = sandbox::plan_files(
        settings, locations,
        {.directory = locations.directory, .host = sandbox::host_environment()});
  }
  fork::override_own_modes();
  for (const fork::Layer& layer : fork.layers()) layers.emplace_back(layer);
  fork::screen(layers, plan, fork.created());
}

std::string ForkReview::label(const Comparison& layer, const Change& change) const {
  using Kind = fork::Layer::Kind;
  // A directory of the project that is named "~" must not pass for the home.
  if (layer.layer.kind == Kind::project)
    return (change.path.starts_with('~') ? "./" : "") + change.path;
  if (layer.layer.kind == Kind::home) return "~/" + change.path;
  return config::display_path(layer.host.name(change.path), locations_);
}

std::string chosen_fork(const config::Locations& locations, const std::vector<std::string>& words) {
  if (!words.empty()) return words.front();
  const auto names = fork::Fork::names(locations.project_state);
  if (names.empty()) {
    throw sys::Error("this project has no fork",
                     "make one with: devbox run --fork-project COMMAND");
  }
  if (names.size() > 1) {
    throw sys::Error("this project has several forks",
                     fmt::format("name one: {}", fmt::join(names, ", ")));
  }
  return names.front();
}

std::string block_of(const fork::Change& change) {
  if (change.conflict && (change.objection.empty() || change.instead)) {
    return "in conflict, since the host changed it too";
  }
  if (change.objection.empty()) return {};
  return fmt::format("held back{}, since {}", change.instead ? " in part" : "", change.objection);
}

bool is_implied(const std::vector<fork::Change>& changes, std::size_t at) {
  const fork::Change& change = changes[at];
  const std::size_t inner = change.is_deletion() ? at - 1 : at + 1;
  return (change.is_addition() || change.is_deletion()) && inner < changes.size() &&
         changes[inner].path.starts_with(change.path + '/');
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace devbox::cli
