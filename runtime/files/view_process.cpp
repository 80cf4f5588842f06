#include "runtime/files/view_process.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <csignal>

#include "runtime/files/view_child.hpp"
#include "runtime/files/view_protocol.hpp"
#include "sandbox/owners.hpp"
#include "sys/readable.hpp"
#include "sys/text.hpp"
#include "sys/thread.hpp"
#include "workspace/undo/losses.hpp"

namespace devbox::runtime {
namespace {

using namespace to_devbox;
namespace view = workspace::view;

constexpr int pings_before_loss = 6;
constexpr std::chrono::milliseconds ping_interval =
    config::limits::view_silence_time / pings_before_loss;

/// Names each event's process as the log names that of a request.
std::vector<workspace::FileEvent> with_processes(std::vector<view::CallerEvents> rows) {
  // Below devbox's pid namespace lies the helper's, and then the sandbox's.
  constexpr std::size_t sandbox_level = 2;
  std::vector<workspace::FileEvent> events;
  for (auto& [caller, row] : rows) {
    const bool is_known = caller.pids.size() > sandbox_level;
    std::error_code ended;
    const sys::Path directory =
        is_known ? std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", caller.pids[0]), ended)
                 : "";
    const std::string command =
        sandbox::describe_command(sys::split(caller.arguments, '\0'), "/" / directory);
    for (workspace::FileEvent& event : row) {
      event.pid = is_known ? caller.pids[sandbox_level] : 0;
      event.command = command;
      events.push_back(std::move(event));
    }
  }
  return events;
}

}  // namespace

ViewProcess::ViewProcess(const workspace::Plan& plan, workspace::Services services,
                         int mount_namespace, LeakGuardFeed& feed,
                         const std::function<void()>& scrub, std::function<void()> on_loss)
    : plan_(plan),
      services_(std::move(services)),
      mount_namespace_(mount_namespace),
      feed_(feed),
      on_loss_(std::move(on_loss)),
      place_(plan.state / "view") {
  const auto launch = workspace::time_now();
  view::Mounted mounted = view::mount_view(mount_namespace, place_, plan.other_users);
  auto orders = sys::make_socket_pair();
  auto requests = sys::make_socket_pair();
  auto mounts = sys::make_socket_pair();
  ViewSockets theirs{std::move(orders.second), std::move(requests.second),
                     std::move(mounts.second)};
  // It goes on while devbox is suspended, since it may hold the turn of the project's other runs.
  const sys::ForkOptions options{
      .name = "devbox-view",
      .role = "the view's server",
      .keep = {mounted.device.get(), mounted.root.get(), theirs.orders.get(), theirs.requests.get(),
               theirs.mounts.get()},
      .own_session = true};
  process_ = sys::ForkedChild(options, [&] {
    scrub();
    run_view(plan, std::move(mounted), std::move(theirs), launch);
  });
  const sys::ipc::Limits limits{.bytes = 16 * config::limits::masked_file_bytes};
  orders_.emplace(std::move(orders.first), limits, options.role);
  requests_.emplace(std::move(requests.first), limits, options.role);
  mounts_.emplace(std::move(mounts.first), limits, options.role);
}

ViewProcess::~ViewProcess() { stop(); }

sys::Path ViewProcess::source_of(const sys::Path& path) const {
  return view::path_in_view(place_, plan_.roots(), path);
}

void ViewProcess::start() {
  threads_.push_back(sys::start_thread([this] {
    answer_requests();
    if (ending_) return;
    // Only its death ends the requests that it has taken up, and lets their callers be killed.
    process_.signal(SIGKILL);
    on_loss_();
  }));
  threads_.push_back(sys::start_thread([this] {
    sys::ipc::Handlers()
        .on<Bind>([this](const Bind& call) {
          if (!plan_.is_writable(call.path) || call.path != call.path.lexically_normal())
            throw sys::Error("not a file of the view");
          view::bind_natively(mount_namespace_, call.path, call.inode, source_of(call.path));
        })
        .serve(*mounts_);
  }));
}

void ViewProcess::answer_requests() {
  sys::ipc::Handlers handlers;
  handlers
      .on<ListTracked>(
          [this](const ListTracked& call) { return services_.tracked_files(call.work_tree); })
      .on<ReadBlob>(
          [this](const ReadBlob& call) { return services_.blob(call.work_tree, call.id); })
      .on<FindLockKind>([](FindLockKind call) { return view::lock_kind_of(call.thread); })
      .on<SecretFile>([this](SecretFile file) { feed_.add(file.path, std::move(file.content)); })
      .on<FileEvents>([this](FileEvents batch) {
        const std::lock_guard lock(listeners_mutex_);
        if (record_) record_(with_processes(std::move(batch.rows)));
      })
      .on<CannotKeep>([this](const CannotKeep& loss) {
        const std::lock_guard lock(listeners_mutex_);
        if (notify_) notify_(workspace::undo::cannot_keep_line(plan_, loss.path, loss.error));
      })
      .on<Surveyed>([this](Surveyed) { feed_.complete(); })
      .on<Alive>([](Alive) {});
  // Pings are counted and not timed, since devbox itself may have been stopped.
  for (int unanswered = 0; !requests_->has_ended();) {
    if (!sys::is_readable(requests_->descriptor(), ping_interval)) {
      stood_still_ = ++unanswered == pings_before_loss;
      if (stood_still_) return;
      orders_->try_send(view::calls::Ping{});
    } else if (auto request = requests_->try_receive()) {
      unanswered = 0;
      if (!handlers.dispatch(*requests_, *std::move(request))) return;
    }
  }
}

void ViewProcess::follow(Record record) {
  const std::lock_guard lock(listeners_mutex_);
  record_ = std::move(record);
}

void ViewProcess::announce_to(LeakGuardFeed::Notify notify) {
  const std::lock_guard lock(listeners_mutex_);
  notify_ = std::move(notify);
}

void ViewProcess::catch_up() { orders_->call(view::calls::CatchUp{}); }

workspace::Summary ViewProcess::finish() {
  try {
    workspace::Summary summary = orders_->call(view::calls::Finish{});
    stop();
    return summary;
  } catch (const sys::ipc::Disconnected&) {
    throw_if_dead();
    throw;
  }
}

void ViewProcess::stop() {
  ending_ = true;
  process_.signal(SIGKILL);
  if (requests_) requests_->shut_down();
  if (mounts_) mounts_->shut_down();
  threads_.clear();
}

void ViewProcess::throw_if_dead() {
  pollfd closed{orders_->descriptor()};
  if (::poll(&closed, 1, 0) <= 0) return;
  ending_ = true;
  mounts_->shut_down();
  threads_.clear();
  if (stood_still_) {
    throw sys::Error(fmt::format("the view's server stood still for {} seconds",
                                 config::limits::view_silence_time.count()));
  }
  process_.join();
}

}  // namespace devbox::runtime
