#include "workspace/view/activity.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sys/fields.hpp"
#include "sys/text.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/undo/paths.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::size_t most_known = 16;
constexpr std::chrono::seconds counting_time{2};

sys::Descriptor open_of(pid_t thread, const char* name) {
  return sys::Descriptor(
      ::open(fmt::format("/proc/{}/{}", thread, name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::string start_of(const sys::Descriptor& file) {
  std::array<char, 2048> block;
  const ssize_t size = ::pread(file.get(), block.data(), block.size(), 0);
  return {block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

Caller describe(pid_t thread) {
  const std::string status = start_of(open_of(thread, "status"));
  Caller caller{.arguments = start_of(open_of(thread, "cmdline"))};
  // Its number in each pid namespace, from devbox's own down (proc_pid_status(5)).
  constexpr std::string_view label = "\nNStgid:\t";
  if (const std::size_t at = status.find(label); at != std::string::npos) {
    const std::string_view rest = std::string_view(status).substr(at + label.size());
    for (const std::string_view number : sys::split(rest.substr(0, rest.find('\n')), '\t'))
      caller.pids.push_back(static_cast<int>(sys::FieldReader::parse(number)));
  }
  return caller;
}

}  // namespace

std::shared_ptr<const Caller> Activity::identify() {
  static const auto unknown = std::make_shared<const Caller>();
  if (thread_ == 0) return unknown;
  if (const auto found = known_.find(thread_); found != known_.end()) {
    // An exec changes the name. The file reads as empty once its thread has ended.
    const std::string name = start_of(found->second.name_file);
    if (name == found->second.name || (name.empty() && !open_of(thread_, "comm")))
      return found->second.caller;
    known_.erase(found);
  }
  if (known_.size() == most_known) known_.erase(known_.begin());
  Known known{open_of(thread_, "comm"), {}, std::make_shared<const Caller>(describe(thread_))};
  known.name = start_of(known.name_file);
  return known_.emplace(thread_, std::move(known)).first->second.caller;
}

void Activity::note(FileEvent::Action action, std::string_view path, std::string_view directory,
                    std::string_view from) {
  using enum FileEvent::Action;
  const std::shared_ptr<const Caller> caller = identify();
  if (directory.empty() && action != hold && action != read_stand_in)
    directory = undo::git_directory_of(path);
  // What is moved in from elsewhere is missing there.
  if (!directory.empty() && (from.empty() || from.starts_with(directory))) {
    if (counted_.empty()) counting_since_ = std::chrono::steady_clock::now();
    FileEvent& event =
        counted_[{caller, action == rename ? write : action, std::string(directory)}];
    if (event.count++ == 0) event.time = time_now();
    return;
  }
  if (listed_.empty() || caller != last_caller_) {
    list_counts();
    listed_.push_back({*caller, {}});
  }
  last_caller_ = caller;
  std::vector<FileEvent>& events = listed_.back().events;
  if (events.empty() || events.back().action != action || events.back().path.native() != path)
    events.push_back({.time = time_now(), .action = action, .path = path, .from = from});
}

void Activity::list_counts() {
  const auto start = std::ssize(listed_);
  for (auto& [key, event] : std::exchange(counted_, {})) {
    const auto& [caller, action, directory] = key;
    event.action = action;
    event.path = directory;
    listed_.push_back({*caller, {std::move(event)}});
  }
  std::ranges::sort(listed_.begin() + start, listed_.end(), {},
                    [](const CallerEvents& row) { return row.events.front().time; });
}

void Activity::flush(bool all) {
  if (all || std::chrono::steady_clock::now() > counting_since_ + counting_time) list_counts();
  if (!listed_.empty()) send_(std::exchange(listed_, {}));
}

}  // namespace devbox::workspace::view
