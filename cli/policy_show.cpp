#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/console.hpp"
#include "cli/policy.hpp"
#include "cli/policy_flags.hpp"
#include "config/json.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using config::Entry;

struct Options {
  config::Request request;
  bool json = false;
  bool expand = false;
};

/// The network's rows come from the settled values, which the mode and the organisation can change.
std::vector<Entry> rows(const config::Settings& settings, std::vector<Entry> entries, bool expand) {
  const config::NetworkSettings& network = settings.network;
  std::erase_if(entries, [&](const Entry& entry) {
    const bool rule = entry.key == "network.allow" || entry.key == "network.deny";
    const bool port = entry.key == "network.host_ports" || entry.key == "network.publish";
    return entry.key == "network.mode" || entry.key == "network.telemetry" || (rule && expand) ||
           (entry.inner && !expand) || (port && network.mode == config::Mode::deny) ||
           (entry.key == "network.unknown" &&
            !sys::equals_ignoring_case(sys::trim(entry.value), name(network.unknown)));
  });
  if (network.publish_auto && std::ranges::count(entries, "network.publish", &Entry::key) == 0) {
    entries.push_back({"network.publish", "auto", "default"});
  }
  const auto list = [&](const char* key, const std::vector<config::Rule>& rules) {
    for (const config::Rule& rule : rules) {
      entries.push_back(
          {rule.telemetry ? "network.telemetry" : key, rule.canonical(),
           rule.text.starts_with('@') ? rule.text + ", " + rule.source : rule.source});
    }
  };
  if (expand) list("network.allow", network.allow);
  if (expand) list("network.deny", network.deny);
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) {
    return std::pair<bool, std::string_view>(!entry.key.starts_with("network."), entry.key);
  });
  entries.insert(entries.begin(), {"network.mode", std::string(name(network.mode)),
                                   network.mode_source.empty() ? "default" : network.mode_source});
  for (auto at = settings.profile.active.rbegin(); at != settings.profile.active.rend(); ++at) {
    entries.insert(entries.begin(), {"profile", *at, "built in"});
  }
  return entries;
}

void print_table(const std::vector<Entry>& entries) {
  constexpr std::size_t widest = 48;
  std::size_t key_width = 0;
  std::size_t value_width = 0;
  for (const Entry& entry : entries) {
    key_width = std::max(key_width, std::min(entry.key.size(), widest));
    value_width = std::max(value_width, std::min(entry.value.size(), widest));
  }
  for (const Entry& entry : entries) {
    fmt::print("{:{}}  {:{}}  {}\n", sys::printable(entry.key), key_width,
               sys::printable(entry.value), value_width,
               paint(STDOUT_FILENO, Colour::faint, entry.source));
  }
}

int show(const Options& options) {
  std::vector<Entry> entries;
  const auto settings =
      config::load_settings(config::Locations::discover(), options.request, &entries);
  for (const std::string& note : settings.notes) say(note);
  entries = rows(settings, std::move(entries), options.expand);
  if (!options.json) {
    print_table(entries);
    return 0;
  }
  for (const Entry& entry : entries) {
    fmt::print("{{\"key\":{},\"value\":{},\"source\":{}}}\n", config::json_string(entry.key),
               config::json_string(entry.value), config::json_string(entry.source));
  }
  return 0;
}

}  // namespace

void declare_policy_show(Command& command) {
  const auto options = std::make_shared<Options>();
  declare_policy_flags(command, options->request.overrides);
  command.flag("--expand", options->expand, "List all that presets and profiles stand for");
  command.flag("--json", options->json, "Print one JSON object for each line");
  command.rest("COMMAND", options->request.command, "Show the policy that this command would get");
  command.example("devbox policy show");
  command.example("devbox policy show --expand npm install");
  command.action([options] { return show(*options); });
}

}  // namespace devbox::cli
