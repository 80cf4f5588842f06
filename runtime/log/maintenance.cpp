#include "runtime/log/maintenance.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <set>

#include "audit/log_file.hpp"
#include "audit/read/query.hpp"
#include "audit/retention.hpp"
#include "audit/show/run_summary.hpp"
#include "certs/roots.hpp"
#include "runtime/log/directory.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

/// The file has a host on each line, and the last of them count.
std::set<std::string> read_known_hosts(const sys::Path& path) {
  constexpr std::size_t most = 100'000;
  std::set<std::string> hosts;
  const auto listed = audit::RunLog::at(path);
  const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::follow);
  if (!listed || !file) return hosts;
  audit::BackwardLines lines(file.get(), listed->size);
  for (auto line = lines.next(); line && hosts.size() < most; line = lines.next()) {
    hosts.emplace(line->text);
  }
  return hosts;
}

void append_known_hosts(const sys::Path& path, const std::vector<std::string>& hosts) {
  if (hosts.empty()) return;
  const sys::Descriptor file =
      sys::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, sys::Links::follow, 0600);
  // If this fails, the next run calls them new again.
  std::ignore = sys::write_all(file.get(), fmt::format("{}\n", fmt::join(hosts, "\n")));
}

}  // namespace

audit::RunInfo run_info(const RunPlan& plan) {
  std::set<std::string> rules;
  for (const config::Rule& rule : plan.settings.network.allow) {
    if (rule.source.starts_with("profile ")) rules.insert(rule.text);
  }
  return {sys::Path(plan.request.command.front()).filename(),
          plan.settings.profile.active.empty() ? "" : plan.settings.profile.name,
          {rules.begin(), rules.end()}};
}

std::vector<audit::Shipper> shippers_for(const config::Settings& settings,
                                         const config::Locations& locations) {
  if (!settings.log.syslog && !settings.log.otlp) return {};
  const auto roots = std::make_shared<const certs::Roots>(settings.network.upstream.ca_files);
  return audit::Shipper::all(settings.log, locations.project,
                             [roots](ssl_ctx_st& context) { roots->install(context); });
}

LogMaintenance::LogMaintenance(const RunPlan& plan, const std::string& run)
    : plan_(plan), log_(log_directory(plan.locations) / (run + audit::log_extension)) {
  if (audit::claim_retention(log_.parent_path(), audit::now())) {
    workers_.emplace_back([this, &failure = failures_.emplace_back()](int) {
      try {
        audit::enforce_retention(log_.parent_path(), plan_.settings.log, audit::now());
      } catch (const std::exception& error) {
        failure = error.what();
      }
    });
  }
  for (audit::Shipper& shipper : shippers_for(plan.settings, plan.locations)) {
    workers_.emplace_back([this, run, shipper,
                           &failure = failures_.emplace_back()](int stop) mutable {
      audit::Patience patience(stop);
      try {
        shipper.follow(log_, patience);
      } catch (const std::exception& error) {
        failure = fmt::format("{}; to send them: devbox logs --run {} --send", error.what(), run);
      }
    });
  }
}

std::vector<std::string> LogMaintenance::finish() {
  workers_.clear();
  failures_.remove("");
  return {failures_.begin(), failures_.end()};
}

std::vector<std::string> LogMaintenance::summarise(const config::NetworkPolicy& policy) const try {
  const auto log = audit::RunLog::at(log_);
  if (!log) return {};
  const sys::Path known_hosts = plan_.locations.project_state / "known-hosts";
  std::optional<audit::RunSummary> summary;
  const auto add = [&](const audit::Record& record) {
    if (!summary) summary.emplace(policy, read_known_hosts(known_hosts));
    summary->add(record);
  };
  audit::read_records({*log}, add, warn_on_stderr());
  if (!summary) return {};
  append_known_hosts(known_hosts, summary->new_hosts());
  return summary->lines();
} catch (const sys::Error& error) {
  return {error.what()};  // The command's exit status matters more than its summary.
}

}  // namespace devbox::runtime
