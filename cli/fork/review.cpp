#include "cli/fork/review.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/load/loader.hpp"
#include "workspace/fork/overlay.hpp"
#include "workspace/fork/screen.hpp"

namespace devbox::cli {

namespace fork = workspace::fork;

namespace {

/// That of the runs which have used the fork.
std::string profile_of(const fork::Fork& fork) {
  const auto home = std::ranges::find_if(fork.layers(), [](const fork::Layer& layer) {
    return layer.kind == fork::Layer::Kind::home && layer.host.parent_path().filename() == "homes";
  });
  return home != fork.layers().end() ? home->host.filename() : "default";
}

}  // namespace

ForkReview::ForkReview(const config::Locations& locations, const fork::Fork& fork, Purpose purpose)
    : locations_(locations), review_(locations, profile_of(fork)) {
  fork::override_own_modes();
  layers = fork::compare(fork);
  for (const fork::Layer& layer : fork.layers()) {
    // A flag of the run may have granted what the settings do not.
    const bool records = layer.kind == fork::Layer::Kind::records;
    if (records || (layer.is_project() && review_.plan.grant_of(layer.host) == nullptr))
      review_.plan.grants.push_back({layer.host, true, records});
  }
  gate_.emplace(review_.plan, review_.services, fork.created());
  if (purpose == Purpose::preview) gate_->preview_only();
  if (fork.holds_project()) gate_->survey().absorb(workspace::Survey::walk(review_.plan));
  fork::screen(layers, *gate_);
  repositories = fork::RepositoryMerge::plan(layers, *gate_, review_.writable, fork.name(),
                                             purpose == Purpose::files);
  fork::settle_blocks(layers);
}

PathFilter::PathFilter(const config::Locations& locations, const std::vector<std::string>& words)
    : locations_(locations) {
  for (std::size_t at = 1; at < words.size(); ++at)
    paths.push_back(config::expand_path(words[at], locations.real_home, locations.directory));
}

sys::Path PathFilter::place_of(const fork::Comparison& layer, const fork::Change& change) const {
  return layer.layer.is_in_home() ? locations_.real_home / change.path
                                  : layer.host.name(change.path);
}

bool PathFilter::admits(const fork::Comparison& layer, const fork::Change& change) const {
  // The project may lie in the home, but is no part of the sandbox's own.
  const auto has = [&](const sys::Path& path) {
    return sys::is_within(place_of(layer, change), path) &&
           !(layer.layer.is_project() && path == locations_.real_home);
  };
  return paths.empty() || std::ranges::any_of(paths, has);
}

std::string ForkReview::label(const Comparison& layer, const Change& change) const {
  using Kind = fork::Layer::Kind;
  // A directory of the project that is named "~" must not pass for the home.
  if (layer.layer.kind == Kind::project)
    return (change.path.starts_with('~') ? "./" : "") + change.path;
  if (layer.layer.is_in_home()) return "~/" + change.path;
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
  if (change.is_conflict() && !change.on_top_of.empty())
    return "in conflict, since it has changes on top of " + change.on_top_of;
  if (change.is_conflict()) return "in conflict, since the host changed it too";
  if (change.redundant) return "not applied, since " + change.objection;
  return change.objection.empty() || change.passes ? "" : "held back, since " + change.objection;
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
