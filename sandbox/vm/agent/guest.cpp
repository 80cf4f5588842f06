#include "sandbox/vm/agent/guest.hpp"

#include <sys/resource.h>

#include <list>

#include "netfw/guest.hpp"
#include "sandbox/vm/agent/guest_session.hpp"
#include "sandbox/vm/agent/guest_setup.hpp"
#include "sandbox/vm/agent/guest_sockets.hpp"
#include "sandbox/vm/agent/loopback.hpp"
#include "sys/process.hpp"

namespace devbox::sandbox::vm {
namespace {

using namespace std::chrono_literals;

void set_clock(SetClock host) {
  // The message takes a while, and the clock should not go back for that.
  const auto lead = std::chrono::system_clock::now().time_since_epoch() - host.time;
  if (lead > -2ms && lead < 1s) return;
  const timespec time{host.time / 1s, (host.time % 1s).count()};
  ::clock_settime(CLOCK_REALTIME, &time);
}

/// Whether a file of the kernel has a line "`counter` N" with N above zero.
bool has_counted(int directory, const char* file, const std::string& counter) {
  const std::string text = "\n" + kernel_file(directory, file);
  return text.find("\n" + counter + " ") != text.find("\n" + counter + " 0\n");
}

class Guest {
 public:
  Guest() {
    link_.on<SetClock>(set_clock);
    link_.on<Boot>([this](Boot boot) { start(std::move(boot)); });
    serve_sessions();
    serve_sockets();
    link_.send(Hello{});
  }

  void turn() {
    Poller poller;
    streams_.watch(poller);
    for (const auto& [id, session] : sessions_) {
      if (session.has_ended()) continue;
      poller.add(session.socket(), POLLIN, [this, id = id](int) { sessions_.at(id).hear(); });
    }
    for (const Listener& listener : listeners_)
      poller.add(listener.socket.get(), POLLIN, [&](int) { accept(listener); });
    link_.watch(poller);
    poller.wait(-1);
    for (auto& [id, session] : sessions_) {
      if (!session.take_drained()) continue;
      link_.send(Drained{id, has_counted(init_.processes.get(), "vmstat", "oom_kill"),
                         has_counted(init_.cgroup.get(), "pids.events", "max")});
    }
  }

 private:
  /// At a port or at a path.
  struct Listener {
    sys::Descriptor socket;
    std::uint16_t port;
    sys::Path path;
  };

  void start(Boot boot) {
    boot_ = std::move(boot);
    const rlimit files{4096, 4096};
    ::setrlimit(RLIMIT_NOFILE, &files);
    start_network();
    start_processors();
    enter_tree(boot_);
    init_ = start_init(boot_);
    // A busy command must not hold up the terminal, or the answers that devbox waits for.
    ::setpriority(PRIO_PROCESS, 0, -15);
    owners_.emplace(init_.processes.get());
    sessions_.try_emplace(first_session, first_session, std::move(init_.socket), link_, streams_);
    for (const std::uint16_t port : boot_.plan.host_ports) {
      for (const char* address : {"127.0.0.1", "::1"}) {
        if (auto socket = listen_on(address, port)) listeners_.push_back({std::move(socket), port});
      }
    }
    link_.send(Ready{});
  }

  GuestSession& open_session(SessionId id) {
    if (sessions_.contains(id)) return sessions_.at(id);
    auto [ours, theirs] = sys::make_socket_pair();
    init::send(sessions_.at(first_session).socket(), {init::Kind::join}, std::array{theirs.get()});
    return sessions_.try_emplace(id, id, std::move(ours), link_, streams_).first->second;
  }

  void serve_sessions() {
    link_.on<Run>([this](const Run& run) { open_session(run.session).run(run, boot_); });
    link_.on<Resize>([this](Resize size) { open_session(size.session).resize(size); });
    link_.on<Packet>([this](Packet packet) {
      init::send(open_session(packet.session).socket(), packet.message);
    });
    link_.on<CloseSession>([this](CloseSession close) { sessions_.erase(close.session); });
  }

  void serve_sockets() {
    link_.on<ListenAt>([this](const ListenAt& order) {
      listeners_.push_back({listen_over(order.path, boot_), 0, order.path});
    });
    link_.on<Connect>([this](Connect order) {
      sys::Descriptor server;
      for (const char* address : {"127.0.0.1", "::1", netfw::guest::address}) {
        if (!server) server = connect_to(address, order.port);
      }
      streams_.add(order.stream, std::move(server), Streams::Direction::both);
    });
    link_.on<ListPorts>(
        [this](ListPorts) { link_.send(Answer{.ports = listening_ports(init_.processes.get())}); });
    link_.on<FindOwner>([this](FindOwner question) {
      const auto inode = socket_inode(init_.processes.get(), question.flow);
      link_.send(Answer{inode ? owners_->find(*inode) : std::nullopt});
    });
  }

  void accept(const Listener& listener) {
    sys::Descriptor client = accept_from(listener.socket.get());
    if (!client) return;
    last_stream_ += 2;
    if (listener.path.empty()) {
      link_.send(AcceptedAtPort{last_stream_, listener.port, peer_port(client.get())});
    } else {
      link_.send(AcceptedAtPath{last_stream_, listener.path});
    }
    streams_.add(last_stream_, std::move(client), Streams::Direction::both);
  }

  Link link_{start_devices(), SIZE_MAX};
  Streams streams_{link_};
  Boot boot_{};
  GuestInit init_;
  std::optional<Owners> owners_;
  std::map<SessionId, GuestSession> sessions_;
  std::list<Listener> listeners_;
  StreamId last_stream_ = 0;
};

}  // namespace

void run_guest() {
  for (Guest guest;;) guest.turn();
}

}  // namespace devbox::sandbox::vm
