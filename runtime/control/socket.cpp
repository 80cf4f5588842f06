#include "runtime/control/socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/readable.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::runtime {
namespace {

/// The largest message is a command's environment, which the kernel limits to a few MiB.
constexpr sys::ipc::Limits control_limits{.bytes = 64 << 20, .descriptors = 2};

sys::Path socket_directory(const config::Locations& locations) {
  return locations.state / "control";
}

std::string project_suffix(const config::Locations& locations) {
  return "." + sys::sha256_hex(locations.project.native()).substr(0, 16);
}

sys::Descriptor socket_at(const sys::Path& path, decltype(::connect) attach) {
  return sys::unix_socket_at(path, SOCK_SEQPACKET | SOCK_NONBLOCK, attach);
}

bool is_own_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

/// Removes the socket of a run that was killed.
bool is_listening(const sys::Path& socket) {
  if (socket_at(socket, ::connect) || errno == EAGAIN) return true;
  if (errno == ECONNREFUSED) ::unlink(socket.c_str());
  return false;
}

/// Without a repository, each directory below a run's project is a project too.
std::vector<LiveRun> runs_around(config::Locations locations) {
  for (;; locations.project = locations.project.parent_path()) {
    auto runs = live_runs(locations, Runs::of_project);
    if (!runs.empty() || !locations.project.has_relative_path()) return runs;
  }
}

sys::Descriptor listen_at(const sys::Path& path) {
  sys::make_private_directories(path.parent_path());
  // Under its real name it listens from the first moment, or it would pass for a dead run's.
  const sys::Path draft = path.parent_path() / ("." + path.stem().native());
  sys::Descriptor listener = socket_at(draft, ::bind);
  if (!listener || ::listen(listener.get(), SOMAXCONN) < 0 ||
      ::rename(draft.c_str(), path.c_str()) < 0) {
    sys::throw_errno("cannot listen at " + path.native(),
                     "set XDG_STATE_HOME to a directory on a local file system");
  }
  return listener;
}

}  // namespace

struct ControlServer::Caller {
  Caller(sys::EventLoop& loop, sys::Descriptor connection)
      : channel(std::move(connection), control_limits), watch(loop, channel.descriptor()) {}

  sys::ipc::Channel channel;
  sys::Watch watch;
};

ControlServer::ControlServer(sys::EventLoop& loop, const config::Locations& locations,
                             const std::string& run)
    : loop_(loop),
      path_(LiveRun::named(locations, run).socket),
      acceptor_(loop, listen_at(path_), std::bind_front(&ControlServer::accept, this)) {}

ControlServer::~ControlServer() { ::unlink(path_.c_str()); }

void ControlServer::accept(sys::Descriptor connection) {
  if (is_own_user(connection.get()))
    hear(callers_.emplace(callers_.end(), loop_, std::move(connection)));
}

void ControlServer::hear(std::list<Caller>::iterator caller) {
  sys::ipc::Channel& channel = caller->channel;
  if (auto call = channel.try_receive()) {
    // A large reply waits for its reader, but not for one that is suspended.
    const timeval patience{.tv_sec = 5};
    ::setsockopt(channel.descriptor(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    ::fcntl(channel.descriptor(), F_SETFL, 0);
    handlers_.dispatch(channel, *std::move(call));
  } else if (!channel.has_ended()) {
    return caller->watch.on_readable([this, caller] { hear(caller); });
  }
  callers_.erase(caller);
}

LiveRun LiveRun::named(const config::Locations& locations, const std::string& id) {
  return {id, socket_directory(locations) / (id + project_suffix(locations))};
}

std::optional<sys::ipc::Envelope> LiveRun::exchange(
    const std::function<void(sys::ipc::Channel&)>& send, std::chrono::milliseconds patience) const {
  sys::Descriptor connection = socket_at(socket, ::connect);
  if (!connection || ::fcntl(connection.get(), F_SETFL, 0) < 0) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::nullopt;
    sys::throw_errno("cannot reach run " + id);
  }
  sys::ipc::Channel run(std::move(connection), control_limits);
  send(run);
  if (!sys::is_readable(run.descriptor(), patience)) {
    throw sys::Error("run " + id + " does not answer", "if it is suspended, resume it with fg");
  }
  auto reply = run.receive();
  // A run that ends removes its socket first.
  if (!reply && is_listening(socket)) {
    throw sys::Error("run " + id + " does not understand this version of devbox",
                     "end the run and start it again");
  }
  return reply;
}

std::vector<LiveRun> live_runs(const config::Locations& locations, Runs which) {
  const std::string suffix = which == Runs::of_project ? project_suffix(locations) : "";
  std::vector<LiveRun> runs;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(socket_directory(locations), error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || !name.ends_with(suffix)) continue;
    if (is_listening(entry.path())) runs.push_back({entry.path().stem(), entry.path()});
  }
  std::ranges::sort(runs, {}, &LiveRun::id);
  return runs;
}

LiveRun choose_live_run(const config::Locations& locations, const std::string& id) {
  auto runs = id.empty() ? runs_around(locations) : live_runs(locations, Runs::of_user);
  std::erase_if(
      runs, [&](const LiveRun& run) { return !run.id.starts_with(id) && !run.id.ends_with(id); });
  if (runs.size() == 1) return runs.front();
  if (runs.empty()) {
    throw sys::Error(id.empty() ? "no run is live in this project" : "no live run is named " + id,
                     "see: devbox ps");
  }
  std::string ids;
  for (const LiveRun& run : runs) ids += " " + run.id;
  throw sys::Error("several runs are live:" + ids,
                   "choose one with --run; the end of its id is enough");
}

}  // namespace devbox::runtime
