#include "cli/trust_prompt.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "cli/console.hpp"
#include "config/data/profiles.hpp"
#include "config/trust/trust.hpp"
#include "runtime/log/events.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

/// What a grant means, where its key and value do not make that plain.
std::string warning_for(const config::Entry& grant, const config::Locations& locations) {
  const auto is = [&](std::string_view key, std::string_view value = {}) {
    return grant.key.ends_with(key) &&
           (value.empty() || sys::equals_ignoring_case(sys::trim(grant.value), value));
  };
  const std::size_t secret = grant.key.rfind("secrets.");
  if (secret != std::string::npos && (is(".hosts") || is(".env"))) {
    const std::string name = grant.key.substr(secret + 8, grant.key.rfind('.') - secret - 8);
    return is(".env") ? fmt::format("takes {} from your variable {}", name, grant.value)
                      : fmt::format("sends your real {} to {}", name, grant.value);
  }
  if (is("network.mode", "all") || is("network.unknown", "learn")) return "reaches any public host";
  if (is("network.private")) return "reaches into your own network";
  if (is("network.host_ports")) return "reaches a service on this machine";
  if (is("fs.write")) return "changes files there";
  if (is("fs.reveal")) return "reads masked secrets";
  if (is("env.pass")) return "reads your real value";
  if (is("with", "ide")) return "opens diffs in your editor";
  if (is("with", "x11")) return "controls your desktop";
  if (is("with", "ssh-agent") || is("with", "gpg-agent")) return "signs with your keys";
  const auto holds_credentials = [&] {
    return std::ranges::count(config::profile_names(), sys::lowercase(sys::trim(grant.value))) >
               0 &&
           config::profile_needs(locations, {.overrides = {.profile = grant.value}}).credentials;
  };
  if (is("with", "github") || (is("profiles") && holds_credentials()))
    return "acts with your credentials";
  return {};
}

/// One line for each key, so that a long list cannot scroll another grant out of sight. The lines
/// with a warning come last, next to the question.
void show_grants(const std::vector<config::Entry>& grants, const config::Locations& locations) {
  std::map<std::string, std::vector<std::string>> plain;
  std::vector<std::string> warned;
  for (const config::Entry& grant : grants) {
    const std::string warning = warning_for(grant, locations);
    if (warning.empty()) {
      plain[grant.key].push_back(sys::printable(grant.value));
    } else {
      warned.push_back(fmt::format("{}: {}  {}", sys::printable(grant.key),
                                   sys::printable(grant.value),
                                   paint(STDERR_FILENO, Colour::yellow, "(" + warning + ")")));
    }
  }
  for (const auto& [key, values] : plain) {
    fmt::print(stderr, "  {}: {}\n", sys::printable(key), fmt::join(values, ", "));
  }
  for (const std::string& line : warned) fmt::print(stderr, "  {}\n", line);
}

}  // namespace

bool offer_trust(config::ProjectFile& file, const config::Locations& locations, bool yes) {
  fmt::print(stderr, "{} {}. It grants the sandbox:\n",
             paint(STDERR_FILENO, Colour::bold, config::display_path(file.path(), locations)),
             file.distrust());
  show_grants(file.grants(), locations);
  if (!confirm_unless(yes, fmt::format("Trust it, with {} grant{}?", file.grants().size(),
                                       file.grants().size() == 1 ? "" : "s"))) {
    return false;
  }
  file.trust(locations);
  runtime::record_event(locations, audit::events::policy,
                        "trusted " + config::display_path(file.path(), locations));
  return true;
}

config::Settings load_settings_asking(const config::Locations& locations,
                                      const config::Request& request) {
  // From here on, the package managers' answers are kept.
  sys::make_private_directories(locations.state);
  try {
    return config::load_settings(locations, request);
  } catch (const config::Untrusted&) {
    if (!can_ask()) throw;
  }
  std::vector<std::string> notes;
  for (config::ProjectFile& file : config::read_project_files(locations, notes)) {
    if (!file.is_trusted() && !file.grants().empty() && !offer_trust(file, locations, false)) break;
  }
  return config::load_settings(locations, request);
}

}  // namespace devbox::cli
