#include "sandbox/vm/sandbox.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/un.h>

#include "config/limits.hpp"
#include "netfw/conntrack.hpp"
#include "netfw/guest.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/seccomp.hpp"
#include "sandbox/vm/commands.hpp"
#include "sandbox/wait_budget.hpp"
#include "sys/forked_child.hpp"
#include "sys/ipc/channel.hpp"
#include "sys/namespaces.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Descriptor;
using Clock = std::chrono::steady_clock;
namespace limits = config::limits;

/// Short, so that the scans leave some of the budget. A later answer serves the next scan.
constexpr std::chrono::milliseconds port_scan_time{15};

Descriptor duplicate(const Descriptor& descriptor) {
  return Descriptor(
      sys::checked(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0), "cannot start the VM"));
}

/// Runs `command` as the first of `sandbox`, with `descriptors` as its own from 0 on.
void run_in(const Sandbox& sandbox, const std::vector<std::string>& command,
            const std::vector<int>& descriptors) {
  std::string words = std::string("/") + '\0' + command.front() + '\0';
  for (const std::string& word : command) words += word + '\0';
  const Descriptor file = sys::memory_file(words);
  const int socket = sandbox.first_session();
  for (int number = 3; number < std::ssize(descriptors); ++number)
    init::send(socket, {init::Kind::pipe, number}, std::array{descriptors[number]});
  if (!init::send(socket, {init::Kind::run, static_cast<std::int32_t>(command.size())},
                  std::array{descriptors[0], descriptors[1], descriptors[2], file.get()})) {
    sys::throw_errno("cannot start " + command.front());
  }
}

/// A listener, and a client in its queue, since virtiofsd takes no connected socket.
std::pair<Descriptor, Descriptor> make_connection(Helper& helper) {
  // The kernel picks an abstract name, in a network namespace where nothing else runs yet.
  std::pair ends{helper.socket(AF_UNIX, SOCK_STREAM, 0), helper.socket(AF_UNIX, SOCK_STREAM, 0)};
  sockaddr_un name{AF_UNIX};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  if (::bind(ends.first.get(), address, sizeof name.sun_family) != 0 ||
      ::listen(ends.first.get(), 1) != 0 || ::getsockname(ends.first.get(), address, &size) != 0 ||
      ::connect(ends.second.get(), address, size) != 0) {
    sys::throw_errno("cannot connect QEMU to virtiofsd");
  }
  return ends;
}

/// bwrap cannot limit the number of files in a tmpfs, and each takes the host's memory.
void bound_memory(const Sandbox& sandbox, const std::vector<sys::Path>& file_systems) {
  const Descriptor mounts =
      sys::open_at(AT_FDCWD, sandbox.root().parent_path() / "ns/mnt", O_RDONLY, sys::Links::follow);
  const std::string options =
      fmt::format("size={},nr_inodes={}", limits::vm_shared_bytes, limits::vm_shared_files);
  sys::ForkedChild({"devbox-mount", "the limit on the VM's /run", {mounts.get()}}, [&] {
    if (!sys::enter_mount_namespace(mounts.get())) ::_exit(1);
    for (const sys::Path& path : file_systems) {
      if (::mount("", path.c_str(), "", MS_REMOUNT | MS_NOSUID | MS_NODEV, options.c_str()) != 0)
        ::_exit(1);
    }
  }).join();
}

class VmSandbox final : public Sandbox {
 public:
  VmSandbox(const SandboxPlan& plan, Machine machine, Parts parts, Helper& helper,
            const sys::Pipe& reports)
      : machine_(std::move(machine)),
        parts_(std::move(parts)),
        helper_(helper),
        reports_(reports),
        allow_tracing_(plan.allow_tracing),
        guest_{machine_.tree.guest, {}, plan.limits.processes, plan.host_ports} {}

  void await_mounts() override {
    std::array<int, 2> link{};
    sys::checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link.data()),
                 "cannot make a socket pair");
    const Descriptor qemus_link(link[0]);
    Start start{.link = Descriptor(link[1])};
    auto [cached_listener, cached] = make_connection(helper_);
    auto [live_listener, live] = make_connection(helper_);
    const Descriptor tap = helper_.open_guest_device();
    const Descriptor null(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    sys::Pipe console = sys::make_pipe();
    parts_.qemu->await_mounts();
    parts_.qemu->confine();
    run_in(*parts_.qemu, machine_.qemu,
           {null.get(), console.write.get(), console.write.get(), qemus_link.get(), cached.get(),
            live.get(), tap.get()});

    parts_.servers->await_mounts();
    bound_memory(*parts_.servers, machine_.tree.to_bound);
    parts_.servers->confine();
    root_ = parts_.servers->root().native() + shared_root;
    auto [ours, relays] = sys::make_socket_pair();
    run_in(*parts_.servers, {relay_path},
           {relays.get(), console.write.get(), reports_.write.get()});
    relays.reset();
    relay_.emplace(std::move(ours), sys::ipc::Limits{limits::vm_message_bytes}, "the VM's relay");

    const Descriptor filter = seccomp_filter(allow_tracing_);
    ::lseek(filter.get(), 0, SEEK_SET);
    guest_.filter = sys::read_all(filter.get(), limits::vm_message_bytes).value();
    start.guest = std::move(guest_);
    start.file_servers.push_back({machine_.cached_server, std::move(cached_listener)});
    start.file_servers.push_back({machine_.live_server, std::move(live_listener)});
    start.channels_inside = channel_directory;
    start.channels = shared_root + start.channels_inside.native();
    ::fcntl(console.read.get(), F_SETFL, O_NONBLOCK);
    start.console = std::move(console.read);
    std::tie(session_, start.session) = sys::make_socket_pair();
    relay_->send(start);
  }

  /// The guest confines the init as it boots.
  void confine() override {
    if (receive(Clock::now() + limits::vm_boot_time)) return;
    std::string cause =
        relay_->has_ended() ? "cannot start the VM" : "the VM did not start in time";
    for (const std::string& line : take_reports(reports_)) cause += ": " + line;
    throw sys::Error(cause, "--dry-run shows how QEMU and virtiofsd are started");
  }

  const sys::Path& root() const override { return root_; }

  int first_session() const override { return session_.get(); }

  void add_session(const Descriptor& socket) override {
    if (!relay_->try_send(AddSession{duplicate(socket)})) throw sys::Error("cannot reach the VM");
  }

  Descriptor socket(int domain, int type, int protocol) override {
    return helper_.socket(domain, type, protocol);
  }

  void expose(std::uint16_t port) override {
    relay_->try_send(Expose{port});
    // The relay has done that by the time it passes on an answer.
    ask(ListPorts{});
  }

  std::set<std::uint16_t> listening_ports() override {
    ask(ListPorts{}, port_scan_time);
    const std::lock_guard lock(mutex_);
    return ports_;
  }

  std::optional<Owner> owner_of(const config::Flow& flow) override {
    const bool is_v4 = flow.source.is_v4();
    if (!is_v4 && flow.source.text() != netfw::guest::address_v6) return std::nullopt;
    FindOwner question{{flow.tcp, flow.source_port, 0, flow.destination_port},
                       is_v4 && flow.source.text() != netfw::guest::address};
    if (is_v4 && flow.tcp && !question.relayed) {
      std::memcpy(&question.flow.destination, flow.destination.bytes().data(), sizeof(in_addr));
      const std::lock_guard lock(mutex_);
      if (!conntrack_) conntrack_ = helper_.socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
      question.flow.source_port =
          netfw::original_source_port(conntrack_.get(), flow).value_or(flow.source_port);
    }
    return ask(question).value_or(Answer{}).owner;
  }

 private:
  struct Owed {
    Clock::time_point due;
    bool lists_ports = false;
  };

  std::optional<sys::ipc::Envelope> receive(Clock::time_point deadline) {
    for (;;) {
      auto message = relay_->try_receive();
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (message || relay_->has_ended() || left.count() <= 0) return message;
      pollfd readable{relay_->descriptor(), POLLIN};
      ::poll(&readable, 1, static_cast<int>(left.count()));
    }
  }

  template <typename Question>
  std::optional<Answer> ask(const Question& question,
                            Clock::duration time = limits::vm_answer_time) {
    WaitBudget* budget = WaitBudget::current();
    const auto start = Clock::now();
    if (budget != nullptr) time = std::min(time, budget->left(start));
    auto answer = exchange(question, start + time);
    if (budget != nullptr) budget->spend(start, Clock::now());
    return answer;
  }

  /// The guest gets one question at a time. Nobody waits for an answer that is overdue.
  template <typename Question>
  std::optional<Answer> exchange(const Question& question, Clock::time_point deadline) try {
    const std::unique_lock lock(asking_, deadline);
    if (!lock || (owed_ && !take_answer(std::min(deadline, owed_->due))) ||
        !relay_->try_send(question)) {
      return std::nullopt;
    }
    owed_ = Owed{Clock::now() + limits::vm_answer_time, std::is_same_v<Question, ListPorts>};
    return take_answer(deadline);
  } catch (const sys::Error&) {
    return std::nullopt;
  }

  std::optional<Answer> take_answer(Clock::time_point deadline) {
    auto reply = receive(deadline);
    if (!reply) return std::nullopt;
    const bool lists_ports = std::exchange(owed_, {}).value_or(Owed{}).lists_ports;
    auto answer = reply->open<Answer>();
    const std::lock_guard lock(mutex_);
    if (lists_ports) ports_ = {answer.ports.begin(), answer.ports.end()};
    return answer;
  }

  const Machine machine_;
  const Parts parts_;
  Helper& helper_;
  const sys::Pipe& reports_;
  const bool allow_tracing_;
  GuestPlan guest_;
  sys::Path root_;
  Descriptor session_;
  std::optional<sys::ipc::Channel> relay_;
  std::timed_mutex asking_;
  std::optional<Owed> owed_;
  std::mutex mutex_;  ///< For the rest. Nobody waits for the guest with it.
  Descriptor conntrack_;
  std::set<std::uint16_t> ports_;
};

}  // namespace

std::unique_ptr<Sandbox> start_sandbox(const SandboxPlan& plan, Machine machine, Parts parts,
                                       Helper& helper, const sys::Pipe& reports) {
  return std::make_unique<VmSandbox>(plan, std::move(machine), std::move(parts), helper, reports);
}

std::vector<std::string> take_reports(const sys::Pipe& reports) {
  std::array<char, 8192> block;
  const ssize_t size = ::read(reports.read.get(), block.data(), block.size());
  std::vector<std::string> lines;
  for (const auto line :
       sys::split({block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

}  // namespace devbox::sandbox::vm
