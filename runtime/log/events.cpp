#include "runtime/log/events.hpp"

#include "audit/log_file.hpp"
#include "audit/ship/queue.hpp"
#include "config/load/loader.hpp"
#include "runtime/log/directory.hpp"
#include "sys/say.hpp"

namespace devbox::runtime {
namespace {

config::LogSettings log_settings(const config::Locations& locations) try {
  // Only the user and the organisation name collectors, and a project's file may be untrusted.
  config::Locations nowhere = locations;
  nowhere.directory = nowhere.project = "/";
  nowhere.project_state = config::find_project_state(nowhere.state, nowhere.project);
  return config::load_settings(nowhere, {}).log;
} catch (const sys::Error&) {
  return {};  // The next launch reports a file that does not load.
}

}  // namespace

audit::LogDirectory events_beside(audit::LogDirectory logs) {
  logs.path /= "events";
  return logs;
}

void record_event(const config::Locations& locations, std::string_view kind,
                  std::string detail) try {
  const audit::Event event{
      .kind = std::string(kind), .detail = std::move(detail), .run = config::new_run_id()};
  const sys::Path log =
      events_beside({log_directory(locations)}).path / (event.run + audit::log_extension);
  config::make_project_state(locations);
  const audit::LogFile written(log, event);
  mark_log_directory(locations);
  const config::LogSettings settings = log_settings(locations);
  for (const auto& collector : {settings.syslog, settings.otlp}) {
    if (collector)
      audit::ShipQueue(locations.state, collector->protocol).add(log, locations.project);
  }
} catch (const std::exception& error) {
  sys::say(std::string("this is missing from the log: ") + error.what());
}

}  // namespace devbox::runtime
