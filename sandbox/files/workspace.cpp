#include "sandbox/files/workspace.hpp"

#include <fmt/format.h>

#include "sandbox/files/home.hpp"

namespace devbox::sandbox {

struct Workspace::State {
  const FilePlan& plan;
  PrivateHome home;
};

Workspace::Workspace(const FilePlan& plan)
    : state_(new State{plan, PrivateHome(plan.home, plan.home_entries)}) {
  for (const sys::Path& directory : plan.records) sys::make_private_directories(directory);
}

Workspace::~Workspace() = default;

std::vector<std::string> Workspace::guard(pid_t /*inside*/) { return {}; }

std::vector<std::string> Workspace::finish() {
  std::vector<std::string> notices;
  if (const auto names = state_->home.finish(); !names.empty()) {
    notices.push_back(
        fmt::format("written to the sandbox's own home, not yours: ~/{}{} (in {})", names.front(),
                    names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "",
                    state_->plan.home.native()));
  }
  return notices;
}

}  // namespace devbox::sandbox
