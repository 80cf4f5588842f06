#include "sandbox/helper.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>

#include "sandbox/step.hpp"
#include "sys/message.hpp"

namespace devbox::sandbox {

namespace {

/// With fewer, the helper, pasta or bwrap fails somewhere, and is taken for broken.
void require_descriptors() {
  constexpr rlim_t least = 128;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= least) return;
  errno = EMFILE;
  sys::throw_errno(fmt::format("a sandbox needs {} descriptors, not {}", least, limit.rlim_cur));
}

}  // namespace

using Kind = HelperRequest::Kind;

Helper::Helper(const netfw::NetworkPlan& plan, const sys::Path& pasta) {
  require_descriptors();
  auto [ours, theirs] = sys::make_socket_pair();
  const HelperSetup setup{::geteuid(), ::getegid(), netfw::ruleset(plan), pasta};
  // fork() takes no flags, and after unshare() of a pid namespace no thread could be started.
  constexpr long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | SIGCHLD;
  const auto pid = static_cast<pid_t>(::syscall(SYS_clone, flags, nullptr, nullptr, nullptr, 0));
  if (pid < 0) {
    throw StepError(Step::namespaces,
                    fmt::format("cannot make a user namespace: {}", ::strerror(errno)));
  }
  if (pid == 0) run_helper(setup, theirs.get());
  process_ = sys::Child(pid);
  channel_ = std::move(ours);
}

sys::Descriptor Helper::start_bwrap(const sys::Path& program,
                                    const std::vector<std::string>& arguments,
                                    std::span<const int> descriptors) {
  std::string words = program.native();
  for (const auto& argument : arguments) words += '\0' + argument;
  const sys::Descriptor file = sys::memory_file(words);
  std::vector<int> given(descriptors.begin(), descriptors.end());
  given.push_back(file.get());
  std::span<const int> rest(given);
  constexpr std::size_t batch = sys::descriptors_per_message;
  for (; rest.size() > batch; rest = rest.subspan(batch)) call({Kind::keep}, rest.first(batch));
  return call({Kind::start_bwrap}, rest);
}

void Helper::await_network() { call({Kind::await_network}); }

sys::Descriptor Helper::mount_namespace() { return call({Kind::mount_namespace}); }

void Helper::apply(const netfw::NetworkPlan& plan) {
  const sys::Descriptor file = sys::memory_file(netfw::ruleset(plan));
  call({Kind::load_ruleset}, std::array{file.get()});
}

sys::Descriptor Helper::socket(int domain, int type, int protocol) {
  sys::Descriptor made = call({Kind::socket, domain, type, protocol});
  if (!made) throw sys::Error("cannot open a socket in the sandbox's network: too many open files");
  return made;
}

void Helper::dismiss() const { ::kill(process_.pid(), SIGKILL); }

sys::Descriptor Helper::call(HelperRequest request, std::span<const int> descriptors) {
  const std::lock_guard lock(mutex_);
  const bool sent = sys::send_message(
      channel_.get(), {reinterpret_cast<const char*>(&request), sizeof request}, descriptors);
  std::array<char, 4096> reply;
  int fd = -1;
  const ssize_t size = sent ? sys::receive_message(channel_.get(), reply, {&fd, 1}) : 0;
  if (size <= 0) throw sys::Error("the sandbox's helper process ended unexpectedly");
  if (reply[0] != helper_success) {
    throw StepError(static_cast<Step>(reply[0]), std::string(&reply[1], size - 1));
  }
  return sys::Descriptor(fd);
}

}  // namespace devbox::sandbox
