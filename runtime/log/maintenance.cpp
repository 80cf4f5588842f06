#include "runtime/log/maintenance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "audit/log_file.hpp"
#include "audit/read/query.hpp"
#include "audit/read/retention.hpp"
#include "audit/review/run_summary.hpp"
#include "certs/roots.hpp"
#include "runtime/log/directory.hpp"
#include "runtime/log/events.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

/// Names only: a variable's value may be a secret.
std::vector<std::string> grants_of(const config::Settings& settings) {
  constexpr std::size_t most_of_a_kind = 100;
  std::vector<std::string> grants;
  const auto add = [&](std::string_view kind, const auto& values, const auto& text_of) {
    std::set<std::string> texts;
    auto at = values.begin();
    for (; at != values.end() && texts.size() < most_of_a_kind; ++at) {
      texts.insert(fmt::format("{} {}", kind, std::invoke(text_of, *at)));
    }
    grants.insert(grants.end(), texts.begin(), texts.end());
    if (at != values.end()) grants.push_back(fmt::format("{} ({} more)", kind, values.end() - at));
  };
  const config::NetworkSettings& network = settings.network;
  const auto path_text = [](const sys::Path& path) { return path.native(); };
  add("allow", network.allow, &config::Rule::text);
  add("private", network.private_ranges, &config::AddressRange::text);
  add("host_port", network.host_ports, std::identity());
  add("publish", network.publish, std::identity());
  add("read", settings.fs.read, path_text);
  add("write", settings.fs.write, path_text);
  add("reveal", settings.fs.reveal, std::identity());
  add("env", settings.env.pass, std::identity());
  add("secret", settings.secrets, &config::Secret::name);
  add("with", settings.with, std::identity());
  if (network.publish_auto) grants.emplace_back("publish auto");
  if (network.unknown != config::Unknown::deny) {
    grants.push_back(fmt::format("unknown {}", name(network.unknown)));
  }
  if (!settings.image.empty()) grants.push_back("image " + settings.image);
  if (settings.ptrace) grants.emplace_back("ptrace");
  return grants;
}

void require_delivery(audit::Shipper& shipper, audit::ShipQueue::Entry& entry) try {
  shipper.confirm_start(entry);
} catch (const sys::Error& error) {
  throw sys::Error(error.what(),
                   "log.require_shipping starts no run without it: check your "
                   "connection, or tell whoever runs the collector");
}

}  // namespace

audit::RunInfo run_info(const RunPlan& plan) {
  std::set<std::string> rules;
  for (const config::Rule& rule : plan.settings.network.allow) {
    if (rule.source.starts_with("profile ")) rules.insert(rule.text);
  }
  return {sys::Path(plan.request.command.front()).filename(),
          plan.settings.profile.active.empty() ? "" : plan.settings.profile.name,
          {rules.begin(), rules.end()},
          std::string(name(plan.settings.network.mode)),
          std::string(name(plan.settings.backend)),
          grants_of(plan.settings)};
}

std::vector<audit::Shipper> shippers_for(const config::Settings& settings,
                                         const config::Locations& locations) {
  if (!settings.log.syslog && !settings.log.otlp) return {};
  const auto roots = std::make_shared<const certs::Roots>(settings.network.upstream.ca_files);
  std::vector<audit::Shipper> shippers;
  for (const auto& collector : {settings.log.syslog, settings.log.otlp}) {
    if (!collector) continue;
    shippers.emplace_back(
        audit::ShipSettings{*collector, settings.log.otlp_headers, settings.network.upstream,
                            [roots](ssl_ctx_st& context) { roots->install(context); },
                            [roots] { return std::string_view(roots->pem()); }},
        locations.state);
  }
  return shippers;
}

LogMaintenance::LogMaintenance(const RunPlan& plan, const std::string& run)
    : plan_(plan), log_(log_directory(plan.locations) / (run + audit::log_extension)) {
  const auto start = [this](auto work) {
    workers_.emplace_back([work, &failures = failures_.emplace_back()](int stop) mutable {
      try {
        failures = work(stop);
      } catch (const std::exception& error) {
        failures = {error.what()};
      }
    });
  };
  mark_log_directory(plan.locations);
  if (audit::claim_retention(log_.parent_path(), audit::now())) {
    start([this](int) {
      for (const sys::Path& logs : {log_.parent_path(), events_beside({log_.parent_path()}).path}) {
        audit::enforce_retention(logs, plan_.settings.log, audit::now());
      }
      return std::vector<std::string>();
    });
  }
  std::vector<audit::Shipper> shippers = shippers_for(plan.settings, plan.locations);
  const bool is_required = plan.settings.log.require_shipping;
  if (is_required && std::ranges::none_of(shippers, &audit::Shipper::can_confirm)) {
    throw sys::Error("log.require_shipping is set, but no collector that confirms a delivery",
                     R"(set "log.otlp", or a "log.syslog" other than udp://)");
  }
  for (audit::Shipper& shipper : shippers) {
    // Queued before the command starts, so that no kill can leave its records behind.
    const auto entry = std::make_shared<audit::ShipQueue::Entry>(
        shipper.queue().add(log_, plan.locations.project));
    if (is_required && shipper.can_confirm()) require_delivery(shipper, *entry);
    start([shipper, entry](int stop) mutable {
      audit::StopDeadline deadline(stop);
      return shipper.follow(std::move(*entry), deadline);
    });
  }
}

std::vector<std::string> LogMaintenance::finish(int status, const std::string& detail) {
  std::vector<std::string> lines;
  try {
    head_ = audit::close_log(
        log_, {.kind = std::string(audit::events::end), .detail = detail, .exit = status});
  } catch (const sys::Error& error) {
    lines.emplace_back(error.what());
  }
  workers_.clear();
  for (const auto& failures : failures_)
    lines.insert(lines.end(), failures.begin(), failures.end());
  return lines;
}

TrafficSummary LogMaintenance::summarise(const config::NetworkPolicy& policy) const {
  const auto log = audit::RunLog::at(log_);
  if (!log) throw sys::Error("the run's log is gone: " + log_.native());
  std::optional<audit::RunSummary> summary;
  const auto add = [&](const audit::Record& record) {
    if (!summary) {
      summary.emplace(policy, known_hosts(related_logs(plan_.locations, Related::repository),
                                          audit::Time::max()));
    }
    summary->add(record);
  };
  audit::read_records({*log}, add, warn_on_stderr());
  if (!summary) return {};
  note_known_hosts(plan_.locations, summary->new_hosts());
  std::vector<std::string> lines = summary->lines();
  if (const std::string& file = plan_.request.overrides.policy;
      !file.empty() && summary->suggests_rules()) {
    lines.push_back("devbox allow does not save to a --policy file: add those rules to " + file);
  }
  return {std::move(lines), summary->totals(), summary->unexpected_denials()};
}

}  // namespace devbox::runtime
