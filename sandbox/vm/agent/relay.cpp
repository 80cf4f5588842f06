#include "sandbox/vm/agent/relay.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "config/limits.hpp"
#include "sandbox/vm/agent/loopback.hpp"
#include "sandbox/vm/agent/relay_session.hpp"
#include "sys/ipc/handlers.hpp"
#include "sys/process.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox::vm {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The guest's clock drifts, and stands still while the host sleeps.
constexpr auto clock_interval = 5s;
constexpr std::size_t kept_console_bytes = 4096;
constexpr std::size_t longest_owner_bytes = 512;

Boot describe_host(GuestPlan plan) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return {std::move(plan), ::geteuid(), ::getegid(), ::umask(0), {files.rlim_cur, files.rlim_max},
          name.data()};
}

class Relay {
 public:
  Relay(sys::ipc::Channel& devbox, Start start)
      : devbox_(devbox),
        boot_(describe_host(std::move(start.guest))),
        channels_(std::move(start.channels)),
        channels_inside_(std::move(start.channels_inside)),
        console_(std::move(start.console)),
        link_(std::move(start.link), config::limits::vm_message_bytes) {
    // A file server keeps a descriptor for each file that the guest remembers.
    const rlimit files{boot_.descriptor_limit.second, boot_.descriptor_limit.second};
    ::setrlimit(RLIMIT_NOFILE, &files);
    for (const auto& [command, listener] : start.file_servers) {
      // Its messages go where the console's do, since the guest can cause any amount of them.
      sys::Child server =
          sys::spawn({command.at(0), command, {}, {-1, -1, STDOUT_FILENO, listener.get()}});
      server_ends_.push_back(server.watch());
      servers_.push_back(std::move(server));
    }
    add_session(std::move(start.session));
    serve_devbox();
    serve_sessions();
    serve_connections();
  }

  void run() {
    try {
      while (sessions_.contains(first_session) && !sessions_.at(first_session).is_over()) turn();
    } catch (const std::exception& error) {
      report(error.what() + last_words());
      servers_.clear();
      for (const auto& [id, session] : sessions_) session.fail();
      return;
    }
    // When devbox hears of the end, nothing may be left that could still write.
    servers_.clear();
    if (sessions_.contains(first_session)) sessions_.at(first_session).finish();
  }

 private:
  void turn() {
    if (ready_ && Clock::now() > clock_due_) send_clock();
    Poller poller;
    poller.add(console_.get(), POLLIN, [this](int) { read_console(); });
    poller.add(devbox_.descriptor(), POLLIN, [this](int) {
      if (auto order = devbox_.try_receive()) orders_.dispatch(devbox_, *std::move(order));
      if (devbox_.has_ended()) sessions_.clear();
    });
    for (const auto& [id, session] : sessions_)
      poller.add(session.socket(), POLLIN, [this, id = id](int) { hear(id); });
    for (const auto& [port, listener] : exposed_) {
      poller.add(listener.get(), POLLIN, [this, port = port, from = listener.get()](int) {
        sys::Descriptor client = accept_from(from);
        if (!client) return;
        link_.send(Connect{last_stream_ += 2, port});
        streams_.add(last_stream_, std::move(client), Streams::Direction::both);
      });
    }
    streams_.watch(poller);
    link_.watch(poller);
    for (const sys::Descriptor& end : server_ends_)
      poller.add(end.get(), POLLIN,
                 [](int) { throw sys::Error("the VM's virtiofsd has stopped"); });
    poller.wait(1000);
    std::vector<SessionId> over;
    for (auto& [id, session] : sessions_) {
      if (id != first_session && session.is_over()) over.push_back(id);
    }
    for (const SessionId id : over) {
      sessions_.at(id).finish();
      close_session(id);
    }
  }

  void close_session(SessionId id) {
    sessions_.erase(id);
    link_.send(CloseSession{id});
  }

  void add_session(sys::Descriptor socket) {
    const SessionId id = next_session_++;
    sessions_.try_emplace(id, id, std::move(socket), link_, streams_, last_stream_);
  }

  RelaySession* session(SessionId id) {
    const auto found = sessions_.find(id);
    return found == sessions_.end() ? nullptr : &found->second;
  }

  void hear(SessionId id) {
    // devbox has opened the channels before it starts a command.
    if (!std::exchange(has_channels_, true)) find_channels();
    if (session(id) != nullptr && !session(id)->hear()) close_session(id);
  }

  void find_channels() {
    for (const sys::Path& path : sys::children_of(channels_)) {
      if (!std::filesystem::is_socket(std::filesystem::symlink_status(path))) continue;
      // The guest can replace the name later, and must not choose what the relay connects to.
      const sys::Path inside = channels_inside_ / path.filename();
      sockets_[inside] = sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse);
      link_.send(ListenAt{inside});
    }
  }

  void serve_devbox() {
    orders_.on<AddSession>([this](AddSession call) { add_session(std::move(call.socket)); });
    orders_.on<Expose>([this](Expose call) {
      if (!exposed_.contains(call.port)) {
        if (auto listener = listen_on("127.0.0.1", call.port))
          exposed_[call.port] = std::move(listener);
      }
    });
    orders_.on<ListPorts>([this](ListPorts question) { ask(question); });
    orders_.on<FindOwner>([this](FindOwner question) {
      if (question.relayed) question.flow.source_port = source_ports_[question.flow.source_port];
      ask(question);
    });
    link_.on<Answer>([this](Answer answer) {
      if (!std::exchange(asked_, false)) throw sys::ipc::Malformed();
      if (answer.owner && answer.owner->command.size() > longest_owner_bytes) answer.owner.reset();
      devbox_.send(answer);
    });
    link_.on<Hello>([this](Hello) {
      send_clock();
      link_.send(boot_);
    });
    link_.on<Ready>([this](Ready ready) {
      if (std::exchange(ready_, true)) throw sys::ipc::Malformed();
      // Only what is printed from here on can explain a later failure.
      read_console();
      printed_.clear();
      devbox_.send(ready);
    });
  }

  template <typename Question>
  void ask(const Question& question) {
    asked_ = true;
    link_.send(question);
  }

  void serve_sessions() {
    link_.on<Packet>([this](Packet packet) {
      if (auto* to = session(packet.session)) to->tell(packet.message);
    });
    link_.on<ModesChanged>([this](const ModesChanged& change) {
      if (auto* to = session(change.session)) to->follow(change.modes);
    });
    link_.on<Drained>([this](Drained drained) {
      if (auto* to = session(drained.session)) to->note_drained();
      if (drained.session != first_session || std::exchange(told_of_limits_, true)) return;
      if (drained.killed_for_memory)
        report("a process was killed when the VM's memory ran out; \"vm.memory\" sets its size");
      if (drained.refused_a_process) report("a process was refused at limits.processes");
    });
  }

  void serve_connections() {
    link_.on<AcceptedAtPort>([this](AcceptedAtPort accepted) {
      if (std::ranges::count(boot_.plan.host_ports, accepted.port) == 0)
        throw sys::ipc::Malformed();
      sys::Descriptor server = connect_to("127.0.0.1", accepted.port);
      source_ports_[own_port(server.get())] = accepted.source_port;
      join(accepted.stream, std::move(server));
    });
    link_.on<AcceptedAtPath>([this](const AcceptedAtPath& accepted) {
      const auto socket = sockets_.find(accepted.path);
      if (socket == sockets_.end()) throw sys::ipc::Malformed();
      join(accepted.stream,
           sys::unix_socket_at("/proc/self/fd/" + std::to_string(socket->second.get()),
                               SOCK_STREAM | SOCK_NONBLOCK, ::connect));
    });
  }

  void join(StreamId guests, sys::Descriptor server) {
    if (guests == 0 || guests % 2 != 0) throw sys::ipc::Malformed();
    streams_.add(guests, std::move(server), Streams::Direction::both);
  }

  void send_clock() {
    clock_due_ = Clock::now() + clock_interval;
    link_.send(SetClock{std::chrono::system_clock::now().time_since_epoch()});
  }

  void read_console() {
    std::array<char, 65536> block;
    const ssize_t count = ::read(console_.get(), block.data(), block.size());
    if (count > 0) printed_.append(block.data(), static_cast<std::size_t>(count));
    printed_.erase(0, printed_.size() - std::min(printed_.size(), kept_console_bytes));
  }

  /// The last lines, up to a panic, which is followed by pages of registers.
  std::string last_words() {
    constexpr std::size_t most_lines = 3;
    read_console();
    std::vector<std::string_view> lines;
    for (const std::string_view line : sys::split(printed_, '\n')) {
      if (!sys::trim(line).empty()) lines.push_back(sys::trim(line));
      if (line.find("Kernel panic") != std::string_view::npos) break;
    }
    std::string words;
    for (const auto line : std::span(lines).last(std::min(lines.size(), most_lines)))
      words.append(words.empty() ? ": " : "; ").append(line);
    return words;
  }

  sys::ipc::Channel& devbox_;
  const Boot boot_;
  const sys::Path channels_;
  const sys::Path channels_inside_;
  const sys::Descriptor console_;
  Link link_;
  Streams streams_{link_};
  sys::ipc::Handlers orders_;
  std::vector<sys::Child> servers_;
  std::vector<sys::Descriptor> server_ends_;
  std::map<SessionId, RelaySession> sessions_;
  std::map<std::uint16_t, sys::Descriptor> exposed_;
  std::map<sys::Path, sys::Descriptor> sockets_;
  std::map<std::uint16_t, std::uint16_t> source_ports_;  ///< The guest's, by the relay's.
  SessionId next_session_ = first_session;
  StreamId last_stream_ = 1;
  std::string printed_;
  Clock::time_point clock_due_;
  bool ready_ = false;
  bool asked_ = false;
  bool has_channels_ = false;
  bool told_of_limits_ = false;
};

}  // namespace

void run_relay() {
  sys::ipc::Channel devbox(sys::Descriptor(STDIN_FILENO), sys::ipc::unlimited);
  if (auto start = devbox.receive()) Relay(devbox, start->open<Start>()).run();
}

void report(const std::string& line) { std::ignore = sys::write_all(STDERR_FILENO, line + "\n"); }

}  // namespace devbox::sandbox::vm
