#include "workspace/view/server.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "workspace/undo/arming.hpp"

namespace devbox::workspace::view {
namespace {

using namespace std::chrono_literals;

/// To be woken takes longer than most requests do, so the server looks out for the next one first.
constexpr auto spin_time = 100us;
/// How often a busy server attends to all else.
constexpr auto attention_interval = 500us;
constexpr auto checkpoint_interval = 100ms;
/// A short run is over before directories are watched ahead.
constexpr auto rest_before_background_work = 50ms;

}  // namespace

Server::Server(Gate& gate, Mounted mounted, sys::ipc::Channel& devbox, Hooks hooks,
               std::chrono::nanoseconds launch)
    : gate_(gate),
      devbox_(devbox),
      hooks_(std::move(hooks)),
      file_system_(gate, std::move(mounted), hooks_.bind, hooks_.lock_kind, hooks_.reports, launch),
      walked_(sys::checked(::eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")) {
  handlers_.on<calls::Ping>([this](calls::Ping) { hooks_.on_ping(); });
  handlers_.defer<calls::CatchUp>([this](calls::CatchUp) {
    file_system_.host_changes().catch_up();
    file_system_.host_changes().visit_arrivals();
    file_system_.notifier().then([this] { devbox_.reply<calls::CatchUp>(); });
  });
  handlers_.defer<calls::Finish>([this](calls::Finish) {
    const Summary summary = file_system_.finish();
    file_system_.watcher().close();
    devbox_.reply<calls::Finish>(summary);
  });
}

void Server::start_walk() {
  std::packaged_task<Tree::Findings()> task([this] { return Survey::walk(gate_.plan()); });
  walk_ = task.get_future();
  std::thread([this, task = std::move(task)]() mutable {
    task();
    ::eventfd_write(walked_.get(), 1);
  }).detach();
}

void Server::end_walk() {
  const std::vector<sys::Path> found = gate_.survey().absorb(walk_.get());
  undo::note_armed(gate_.plan(), gate_.rules());
  hooks_.on_surveyed();
  HostChanges& changes = file_system_.host_changes();
  for (const sys::Path& root : gate_.plan().roots()) changes.watch_later(root);
  // Those that lie deep in a large tree would be left out.
  for (const sys::Path& directory : found) changes.watch_later(directory, false);
  file_system_.set_surveyed();
}

bool Server::give_up(const Waiting& waiting) {
  // That is only the wait for another's lock. Any other request is answered in a moment.
  const fuse_in_header header = Request(waiting.request).header;
  if (!waiting.interrupted || header.opcode != FUSE_SETLKW ||
      waiting.until == Clock::time_point::max())
    return false;
  file_system_.connection().reply_error(header.unique, EINTR);
  return true;
}

void Server::interrupt(std::uint64_t unique) {
  const auto found = std::ranges::find(waiting_, unique, [](const Waiting& waiting) {
    return Request(waiting.request).header.unique;
  });
  if (found == waiting_.end()) return;
  found->interrupted = true;
  if (give_up(*found)) waiting_.erase(found);
}

void Server::serve(std::string_view bytes, bool interrupted) {
  Request request(bytes);
  if (request.header.opcode == FUSE_INTERRUPT)
    return interrupt(request.take<fuse_interrupt_in>().unique);
  try {
    file_system_.serve(request);
  } catch (const Postponed& postponed) {
    Waiting waiting{std::string(bytes), postponed.until, interrupted};
    if (!give_up(waiting)) waiting_.push_back(std::move(waiting));
  }
  gate_.survey().throw_if_failed();
}

void Server::retry(bool all) {
  const auto now = Clock::now();
  for (Waiting& waiting : std::exchange(waiting_, {})) {
    if (all || waiting.until <= now) {
      serve(waiting.request, waiting.interrupted);
    } else {
      waiting_.push_back(std::move(waiting));
    }
  }
}

void Server::attend(bool wait) {
  HostChanges& changes = file_system_.host_changes();
  changes.visit_arrivals();
  if (checkpoint_at_ <= Clock::now()) {
    file_system_.checkpoint();
    checkpoint_at_ = Clock::time_point::max();
  }
  if (checkpoint_at_ == Clock::time_point::max() && file_system_.has_news())
    checkpoint_at_ = Clock::now() + checkpoint_interval;
  auto until =
      std::min(checkpoint_at_, changes.has_work() ? quiet_from_ : Clock::time_point::max());
  for (const Waiting& waiting : waiting_) until = std::min(until, waiting.until);
  const timespec time =
      as_timespec(wait ? std::max<Clock::duration>(until - Clock::now(), 0s) : 0s);
  std::array<pollfd, 5> sources{{{mounted_ ? file_system_.connection().descriptor() : -1, POLLIN},
                                 {file_system_.watcher().descriptor(), POLLIN},
                                 {file_system_.notifier().descriptor(), POLLIN},
                                 {walk_.valid() ? walked_.get() : -1, POLLIN},
                                 {devbox_.descriptor(), POLLIN}}};
  const auto& [kernel, host, notifier, walk, devbox] = sources;
  ::ppoll(sources.data(), sources.size(),
          wait && until == Clock::time_point::max() ? nullptr : &time, nullptr);
  if ((kernel.revents & POLLERR) != 0) mounted_ = false;
  if (host.revents != 0) changes.catch_up();
  changes.visit_arrivals();
  if (notifier.revents != 0) file_system_.notifier().run_completions();
  if (walk.revents != 0) end_walk();
  if (!waiting_.empty()) retry(changes.take_news() || walk.revents != 0 || notifier.revents != 0);
  if (devbox.revents != 0) {
    if (auto message = devbox_.try_receive()) handlers_.dispatch(devbox_, *std::move(message));
    if (devbox_.has_ended()) ::_exit(0);
  }
  if (wait && kernel.revents == 0 && changes.has_work() && quiet_from_ <= Clock::now()) {
    changes.work();
    file_system_.tidy();
  }
}

void Server::run() {
  file_system_.notifier().start();
  start_walk();
  quiet_from_ = Clock::now() + rest_before_background_work;
  auto last_request = Clock::time_point();
  auto last_attention = Clock::now();
  for (;;) {
    const std::string_view request = mounted_ ? file_system_.connection().receive() : "";
    if (!request.empty()) serve(request);
    const auto now = Clock::now();
    if (!request.empty()) last_request = now;
    const bool idle =
        request.empty() && (now - last_request > spin_time || !cores_.are_enough(now));
    if (idle || now - last_attention > attention_interval) {
      attend(idle);
      last_attention = Clock::now();
    } else if (request.empty()) {
      ::sched_yield();
    }
  }
}

}  // namespace devbox::workspace::view
