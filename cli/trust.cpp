#include "config/trust/trust.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/trust_prompt.hpp"
#include "config/trust/restrictions.hpp"
#include "config/trust/work_trees.hpp"
#include "runtime/approvals/rule_change.hpp"
#include "runtime/log/events.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Options {
  bool yes = false;
  bool revoke = false;
  std::string policy;
};

void show(const config::Loss& loss, const config::Locations& locations) {
  say(loss.cause(locations) + (loss.restrictions.empty() ? "" : ". That would lift:"));
  for (const std::string& name : loss.names()) fmt::print(stderr, "  {}\n", sys::printable(name));
}

void tell(const config::Locations& locations, const std::string& change) {
  runtime::record_event(locations, audit::events::policy, change);
  say(change);
}

/// Reads no project file, so that it works on a broken one too.
int revoke(const config::Locations& locations) {
  bool any = false;
  std::vector<sys::Path> files = config::project_file_places(locations);
  // Their trust would go on holding here.
  for (const sys::Path& tree : config::other_work_trees(locations.project)) {
    for (const sys::Path& file : config::project_file_places(locations)) {
      if (sys::is_within(file, locations.project))
        files.push_back(tree / file.lexically_relative(locations.project));
    }
  }
  for (const sys::Path& file : files) {
    if (!std::filesystem::remove(config::trust_record(locations, file))) continue;
    tell(locations, "no longer trusted: " + config::display_path(file, locations));
    any = true;
  }
  for (const config::Loss& loss : config::find_losses(locations, {})) {
    if (std::filesystem::exists(loss.file)) continue;
    show(loss, locations);
    config::accept_loss(locations, loss);
    tell(locations, "accepted the removal");
    any = true;
  }
  if (!any) say("nothing is trusted here");
  return 0;
}

int trust_policy_file(const Options& options, const config::Locations& locations) {
  config::ProjectFile file = config::read_policy_file(locations, options.policy);
  const std::string name = config::display_path(file.path(), locations);
  if (options.revoke) {
    // An empty record trusts nothing, and still says that a sandbox could write the file.
    const sys::Path record = config::trust_record(locations, file.path());
    if (exists(record)) sys::replace_file(record, "{}", 0600, sys::Links::follow);
    tell(locations, "no longer trusted: " + name);
  } else if (file.is_trusted()) {
    say(name + " is already trusted");
  } else if (offer_trust(file, locations, options.yes)) {
    say("trusted " + name);
  } else {
    say(name + " stays untrusted");
    return 1;
  }
  return 0;
}

int trust(const Options& options) {
  const auto locations = config::Locations::discover();
  if (!options.policy.empty()) return trust_policy_file(options, locations);
  if (options.revoke) return revoke(locations);
  std::vector<std::string> notes;
  auto files = config::read_project_files(locations, notes);
  for (const std::string& note : notes) say(note);
  const auto losses = config::find_losses(locations, files);
  if (files.empty() && losses.empty()) {
    throw sys::Error("there is no .devbox.json here or above", "write one with: devbox init");
  }
  for (const config::Loss& loss : losses) {
    show(loss, locations);
    if (!confirm_unless(options.yes, "Accept that?")) {
      say("the earlier restrictions stay in force");
      return 1;
    }
    config::accept_loss(locations, loss);
    runtime::record_event(locations, audit::events::policy, "accepted: " + loss.cause(locations));
  }
  for (config::ProjectFile& file : files) {
    const std::string name = config::display_path(file.path(), locations);
    if (file.is_trusted()) {
      say(name + " is already trusted");
    } else if (file.grants().empty()) {
      say(name + " only tightens the sandbox, so it needs no trust");
    } else if (offer_trust(file, locations, options.yes)) {
      say("trusted " + name);
    } else {
      say(name + " stays untrusted");
      return 1;
    }
  }
  for (const std::string& line : runtime::reload_live_runs(locations)) say(line);
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.flag("-y,--yes", options->yes, "Do not ask");
  command.flag("--revoke", options->revoke, "Withdraw the trust");
  command.option("--policy", "FILE", options->policy, "This file, which `run --policy` names");
  command.example("devbox trust");
  command.action([options] { return trust(*options); });
}

const Registration registration("trust", "Review and accept what .devbox.json grants", declare);

}  // namespace
}  // namespace devbox::cli
