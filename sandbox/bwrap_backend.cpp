#include "sandbox/bwrap_backend.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "netfw/sockets.hpp"
#include "sandbox/bwrap.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/engine_process.hpp"
#include "sandbox/init/protocol.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/seccomp.hpp"
#include "sandbox/step.hpp"
#include "sys/text.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox {
namespace {

/// One flag and its values to a line. A mode stays with the flag that it is for.
std::string bwrap_lines(const std::vector<std::string>& arguments) {
  std::string text = arguments[0];
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const bool breaks = arguments[i].starts_with("--") && (i < 2 || arguments[i - 2] != "--perms");
    text += (breaks ? "\n  " : " ") + sys::printable(sys::shell_word(arguments[i]));
  }
  return text + "\n";
}

class BwrapSandbox final : public Sandbox {
 public:
  BwrapSandbox(const SandboxPlan& plan, const sys::Path& bwrap, Helper& helper,
               const Cgroup& cgroup)
      : helper_(helper),
        cgroup_(cgroup),
        allow_tracing_(plan.allow_tracing),
        strict_sockets_(plan.strict_sockets),
        containers_(plan.containers) {
    auto [ours, theirs] = sys::make_socket_pair();
    init_ = std::move(ours);
    BwrapCall call = bwrap_call(plan.mounts, ::geteuid(), ::getegid());
    std::vector<sys::Descriptor> given;
    given.emplace_back(
        sys::checked(::fcntl(errors_.get(), F_DUPFD_CLOEXEC, 0), "cannot start bwrap"));
    given.push_back(std::move(theirs));
    for (const auto content : call.contents) given.push_back(sys::memory_file(content));
    bwrap_end_ = helper.start_bwrap(bwrap, std::move(call.arguments), std::move(given));
  }

  void await_mounts() override {
    // Compiled here, since bwrap is still at work.
    filter_ = seccomp_filter(allow_tracing_);
    init::Message message{};
    std::array<int, 2> given{};
    // If bwrap is killed early, its child waits for it for ever, and keeps the socket open.
    std::array<pollfd, 2> watched{{{init_.get(), POLLIN}, {bwrap_end_.get(), POLLIN}}};
    TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
    if (watched[0].revents == 0 || !init::receive(init_.get(), message, given)) {
      throw StepError(Step::bwrap, "cannot build the sandbox: " + sys::last_words(errors_.get()));
    }
    processes_.reset(given[0]);
    owners_.emplace(processes_.get());
    const sys::Descriptor made_by_init(given[1]);
    init_pid_ = sys::peer_process(made_by_init.get());
    root_ = fmt::format("/proc/{}/root", init_pid_);
    cgroup_.add(init_pid_);
  }

  void confine() override {
    sys::Descriptor filter = std::move(filter_);
    sys::Descriptor ruleset = landlock_ruleset(strict_sockets_, root_);
    const std::array given{filter.get(), ruleset.get()};
    init::Message reply{init::Kind::failed, EPIPE};
    init::send(init_.get(), {init::Kind::confine}, std::span(given).first(ruleset ? 2 : 1));
    init::receive(init_.get(), reply);
    if (reply.kind != init::Kind::done) {
      throw StepError(Step::seccomp, fmt::format("cannot apply seccomp and Landlock: {}",
                                                 ::strerror(reply.value)));
    }
    if (containers_)
      engine_.emplace(helper_, cgroup_, init_pid_, std::move(filter), std::move(ruleset));
  }

  const sys::Path& root() const override { return root_; }

  int first_session() const override { return init_.get(); }

  void add_session(const sys::Descriptor& socket) override {
    if (!init::send(init_.get(), {init::Kind::join}, std::array{socket.get()}))
      sys::throw_errno("cannot reach the sandbox");
  }

  sys::Descriptor socket(int domain, int type, int protocol) override {
    return helper_.socket(domain, type, protocol);
  }

  std::set<std::uint16_t> listening_ports() override { return sockets_.listening_ports(); }

  std::optional<Owner> owner_of(const config::Flow& flow) override {
    const auto inode = sockets_.inode(flow);
    if (!inode) return std::nullopt;
    auto owner = owners_->find(*inode);
    return owner || !engine_ ? owner : engine_->owner_of(*inode);
  }

  bool end_containers() override { return engine_ && engine_->end(); }

 private:
  Helper& helper_;
  const Cgroup& cgroup_;
  const bool allow_tracing_;
  const bool strict_sockets_;
  const bool containers_;
  const sys::Descriptor errors_ = sys::memory_file({});
  sys::Descriptor init_;
  sys::Descriptor bwrap_end_;
  sys::Descriptor filter_;
  sys::Descriptor processes_;  ///< The sandbox's /proc.
  pid_t init_pid_ = 0;
  sys::Path root_;
  netfw::SocketTable sockets_{std::bind_front(&Helper::socket, &helper_)};
  std::optional<Owners> owners_;
  std::optional<EngineProcess> engine_;
};

class BwrapBackend final : public Backend {
 public:
  explicit BwrapBackend(const Cgroup* shared) : cgroup_(shared) {}

  sys::Path find_program(std::span<const sys::Path> writable) const override {
    return find_step_program("bwrap", Step::bwrap, writable);
  }

  void check(const SandboxPlan& plan, const sys::Path& root) const override {
    const Cgroup cgroup(plan.limits);
    landlock_ruleset(plan.strict_sockets, root);
  }

  std::string describe(const SandboxPlan& plan) const override {
    return bwrap_lines(bwrap_call(plan.mounts, ::geteuid(), ::getegid()).arguments);
  }

  std::unique_ptr<Sandbox> start(const SandboxPlan& plan, Helper& helper) override {
    const sys::Path bwrap = find_program(plan.writable);
    if (cgroup_ == nullptr) cgroup_ = &own_cgroup_.emplace(plan.limits);
    return std::make_unique<BwrapSandbox>(plan, bwrap, helper, *cgroup_);
  }

  std::vector<std::string> notices() const override { return cgroup_->notices(); }

 private:
  std::optional<Cgroup> own_cgroup_;
  const Cgroup* cgroup_;
};

}  // namespace

std::unique_ptr<Backend> make_bwrap_backend(const Cgroup* shared) {
  return std::make_unique<BwrapBackend>(shared);
}

}  // namespace devbox::sandbox
