#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "sys/descriptor.hpp"
#include "workspace/gate/file_event.hpp"

namespace devbox::workspace::view {

/// A process of the sandbox, as /proc had it while it waited for the view.
struct Caller {
  std::vector<int> pids;  ///< From devbox's pid namespace down to the process's own.
  std::string arguments;  ///< The start of them, each ended by a NUL.
};

/// Events in a row that have one caller. They lack their `pid` and `command`.
struct CallerEvents {
  Caller caller;
  std::vector<FileEvent> events;
};

/// Collects what the sandbox does to files, with the process behind each act.
class Activity {
 public:
  using Send = std::function<void(std::vector<CallerEvents>)>;

  explicit Activity(Send send) : send_(std::move(send)) {}

  /// The thread whose request is being served. Zero if it is the kernel's.
  void set_caller(pid_t thread) { thread_ = thread; }
  /// Looks the caller up now, since an event may follow when it is gone.
  void remember_caller() { identify(); }
  /// Within a `directory`, and within git's own, it is only counted.
  void note(FileEvent::Action action, std::string_view path, std::string_view directory = {},
            std::string_view from = {});

  bool has_news() const { return !listed_.empty() || !counted_.empty(); }
  /// Counts go on for a while longer unless `all`.
  void flush(bool all);

 private:
  struct Known {
    sys::Descriptor name_file;
    std::string name;
    std::shared_ptr<const Caller> caller;
  };
  using Counted = std::tuple<std::shared_ptr<const Caller>, FileEvent::Action, std::string>;

  std::shared_ptr<const Caller> identify();
  void list_counts();

  Send send_;
  pid_t thread_ = 0;
  std::map<pid_t, Known> known_;
  std::vector<CallerEvents> listed_;
  std::shared_ptr<const Caller> last_caller_;
  std::map<Counted, FileEvent> counted_;
  std::chrono::steady_clock::time_point counting_since_;
};

}  // namespace devbox::workspace::view
