#include "runtime/files/view_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime/files/gate_services.hpp"
#include "runtime/proxy/scrub.hpp"
#include "sandbox/allow_lists.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/owners.hpp"
#include "sys/readable.hpp"
#include "sys/text.hpp"
#include "sys/thread.hpp"
#include "sys/wiping.hpp"
#include "workspace/undo/losses.hpp"
#include "workspace/undo/store.hpp"
#include "workspace/view/server.hpp"

#ifdef DEVBOX_SANITIZED
#include <sanitizer/common_interface_defs.h>
#endif

namespace devbox::runtime {
namespace to_devbox {

struct ListTracked {
  using Reply = std::optional<workspace::git::Tracked>;
  sys::Path work_tree;
};

struct ReadBlob {
  using Reply = std::optional<std::string>;
  sys::Path work_tree;
  std::string id;
};

struct SecretFile {
  sys::Path path;
  std::string content;
};

struct FileEvents {
  std::vector<workspace::view::CallerEvents> rows;
};

struct CannotKeep {
  sys::Path path;
  int error;
};

struct Surveyed {};
struct Alive {};

struct Bind {
  using Reply = sys::ipc::Done;
  sys::Path path;
  std::uint64_t inode;
};

}  // namespace to_devbox
namespace {

using namespace to_devbox;
using sys::ipc::Channel;
namespace view = workspace::view;

constexpr int pings_before_loss = 6;
constexpr std::chrono::milliseconds ping_interval =
    config::limits::view_silence_time / pings_before_loss;

struct Sockets {
  sys::Descriptor orders;
  sys::Descriptor requests;
  sys::Descriptor mounts;
};

void confine(const workspace::Gate& gate, const std::vector<sys::Path>& own,
             const sys::Descriptor& root) {
  std::vector<sys::Path> readable = gate.plan().roots();
  // For the names of its callers. Landlock keeps it from their memory, variables and descriptors.
  readable.emplace_back("/proc");
  std::vector<sys::Path> writable = own;
  for (const workspace::Grant& grant : gate.plan().grants) {
    if (grant.writable) writable.push_back(grant.path);
  }
#ifdef DEVBOX_SANITIZED
  ::__sanitizer_get_report_path();
  readable.insert(readable.end(), {"/proc/self/exe", "/usr"});
#endif
  sandbox::keep_only_trees(readable, writable, root);
  sandbox::keep_only_file_calls();
}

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

[[noreturn]] void serve(const workspace::Plan& plan, view::Mounted mounted, Sockets sockets,
                        std::chrono::nanoseconds launch) {
  sys::wipes_freed_memory = false;
  scrub_environment();
  // The kernel has applied the sandbox's own.
  ::umask(0);
  Channel orders(std::move(sockets.orders), sys::ipc::unlimited);
  // It outlasts a failure, since devbox takes its end as the sign to kill the process.
  static Channel requests(std::move(sockets.requests), sys::ipc::unlimited);
  Channel mounts(std::move(sockets.mounts), sys::ipc::unlimited);
  const std::vector<sys::Path> own{
      plan.state / "held" / plan.profile, workspace::Survey::index_directory(plan),
      workspace::StrayLinks::directory(plan), workspace::undo::store_of(plan.state)};
  for (const sys::Path& directory : own) sys::make_private_directories(directory);
  workspace::Gate gate(
      plan,
      {stand_ins_of(plan.locations),
       [&](const sys::Path& work_tree) { return requests.call(ListTracked{work_tree}); },
       [&](const sys::Path& work_tree, const std::string& id) {
         return requests.call(ReadBlob{work_tree, id});
       },
       [&](const sys::Path& path, const std::string& content) {
         requests.send(SecretFile{path, content});
       }},
      launch);
  const sys::Descriptor root(::fcntl(mounted.root.get(), F_DUPFD_CLOEXEC, 0));
  // Never destroyed: its threads go on using it, and a failure would wait for them without end.
  auto& server = *new view::Server(
      gate, std::move(mounted), orders,
      {[&](const sys::Path& path, ino_t inode) { mounts.call(Bind{path, inode}); },
       {[&](std::vector<view::CallerEvents> rows) { requests.send(FileEvents{std::move(rows)}); },
        [&](std::string_view path, int error) { requests.send(CannotKeep{path, error}); }},
       [&] { requests.send(Surveyed{}); },
       [&] { requests.send(Alive{}); }},
      launch);
  confine(gate, own, root);
  server.run();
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
  Sockets theirs{std::move(orders.second), std::move(requests.second), std::move(mounts.second)};
  // It goes on while devbox is suspended, since it may hold the turn of the project's other runs.
  const sys::ForkOptions options{
      .name = "devbox-view",
      .role = "the view's server",
      .keep = {mounted.device.get(), mounted.root.get(), theirs.orders.get(), theirs.requests.get(),
               theirs.mounts.get()},
      .own_session = true};
  process_ = sys::ForkedChild(options, [&] {
    scrub();
    serve(plan, std::move(mounted), std::move(theirs), launch);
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
