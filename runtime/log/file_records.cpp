#include "runtime/log/file_records.hpp"

namespace devbox::runtime {
namespace {

audit::FileAction action_of(workspace::FileEvent::Action action) {
  using Action = workspace::FileEvent::Action;
  switch (action) {
    case Action::write: break;
    case Action::remove: return audit::FileAction::remove;
    case Action::rename: return audit::FileAction::rename;
    case Action::hold: return audit::FileAction::hold;
    case Action::read_stand_in: return audit::FileAction::read_stand_in;
  }
  return audit::FileAction::write;
}

}  // namespace

std::vector<audit::FileAccess> file_records(std::vector<workspace::FileEvent> events,
                                            const sys::Path& project) {
  std::vector<audit::FileAccess> records;
  records.reserve(events.size());
  for (workspace::FileEvent& event : events) {
    records.push_back({std::chrono::floor<audit::Time::duration>(event.time),
                       action_of(event.action), recorded_path(event.path, project),
                       recorded_path(event.from, project), event.count, event.pid,
                       std::move(event.command)});
  }
  return records;
}

std::string recorded_path(const sys::Path& path, const sys::Path& project) {
  if (path.empty() || !sys::is_within(path, project)) return path;
  return path == project ? "." : path.native().substr(project.native().size() + 1);
}

}  // namespace devbox::runtime
