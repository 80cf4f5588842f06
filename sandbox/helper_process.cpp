#include "sandbox/helper_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "config/limits.hpp"
#include "netfw/namespace.hpp"
#include "netfw/plan.hpp"
#include "sandbox/step.hpp"
#include "sys/message.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

constexpr int channel = 3;

/// Leaves the user's terminal, directory and descriptors behind.
void detach(int given_channel) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::signal(SIGCHLD, SIG_DFL);
  ::setsid();
  if (::dup2(given_channel, channel) < 0 || ::chdir("/") != 0) ::_exit(1);
  const int null = ::open("/dev/null", O_RDWR);
  for (int fd = 0; fd < channel; ++fd) ::dup2(null, fd);
  ::closefrom(channel + 1);
}

struct HolderReport {
  Step step = Step::namespaces;
  int error = 0;
};

/// Makes a network namespace and keeps it open to pasta, which may not look at a process that has
/// more capabilities than itself.
[[noreturn]] void hold_new_network(int ready) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  HolderReport report;
  if (::unshare(CLONE_NEWNET) != 0) {
    report = {Step::namespaces, errno};
  } else if (!netfw::make_pasta_device() || ::syscall(SYS_capset, &header, &none) != 0) {
    report = {Step::tun, errno};
  }
  if (::write(ready, &report, sizeof report) > 0) ::pause();
  ::_exit(0);
}

class HelperProcess {
 public:
  /// After a failure here, every request is answered with it.
  void set_up(const HelperSetup& setup) {
    failure_ = attempt([&] {
      // pasta and bwrap keep their capabilities across exec only as this namespace's root.
      become_namespace_root(setup.user, setup.group);
      // Both look up process numbers of this pid namespace.
      sys::checked(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
                   "cannot mount /proc in a user namespace");
      if (setup.pasta.empty()) {
        sys::checked(::unshare(CLONE_NEWNET), "cannot make a network namespace");
      } else {
        enter_network_with_pasta(setup.pasta);
      }
      // Its memory is a copy of devbox's, with the host's variables.
      ::prctl(PR_SET_DUMPABLE, 0);
      netfw::configure_namespace();
      ruleset_ = setup.ruleset;
    });
  }

  void serve() {
    HelperRequest request{};
    std::array<int, sys::descriptors_per_message> given;
    while (sys::receive_message(channel, {reinterpret_cast<char*>(&request), sizeof request},
                                given) > 0) {
      for (const int fd : given) {
        if (fd >= 0) kept_.emplace_back(fd);
      }
      const bool for_bwrap = request.kind == Kind::keep || request.kind == Kind::start_bwrap;
      if (!for_bwrap) load_first_ruleset();
      sys::Descriptor result;
      std::string reply = failure_.empty() ? attempt([&] { result = obey(request); }) : failure_;
      if (reply.empty()) reply = helper_success;
      if (request.kind != Kind::keep) kept_.clear();
      const int fd = result.get();
      if (!sys::send_message(channel, reply, {&fd, result ? 1U : 0U})) return;
      if (request.kind == Kind::start_bwrap) load_first_ruleset();
    }
  }

 private:
  using Kind = HelperRequest::Kind;

  /// It loads while bwrap builds its mounts, and before any request about the network is served.
  void load_first_ruleset() {
    if (!failure_.empty() || ruleset_.empty()) return;
    step_ = Step::firewall;
    failure_ = attempt([&] { netfw::load_ruleset(std::exchange(ruleset_, {})); });
  }

  /// The reply for a failure of `action`, or nothing.
  template <typename Action>
  std::string attempt(const Action& action) {
    try {
      action();
      return {};
    } catch (const std::exception& error) {
      return static_cast<char>(step_) + std::string(error.what());
    }
  }

  /// pasta has to start in the host's network namespace, which the helper cannot go back to.
  void enter_network_with_pasta(const sys::Path& pasta) {
    sys::Pipe ready = sys::make_pipe();
    const pid_t pid = sys::checked(::fork(), "cannot start a process");
    if (pid == 0) hold_new_network(ready.write.get());
    holder_ = sys::Child(pid);
    ready.write.reset();
    HolderReport report{.error = ESRCH};
    sys::checked(::read(ready.read.get(), &report, sizeof report), "cannot read a pipe");
    step_ = report.step;
    errno = report.error;
    if (errno != 0)
      sys::throw_errno(step_ == Step::tun ? "cannot use /dev/net/tun"
                                          : "cannot make a network namespace");

    step_ = Step::pasta;
    const std::string target = fmt::format("/proc/{}/ns/net", pid);
    pasta_errors_ = sys::memory_file({});
    // Old versions refuse to start with SIGPIPE ignored, as it is under systemd.
    const auto inherited = ::signal(SIGPIPE, SIG_DFL);
    pasta_ = sys::spawn({.program = pasta,
                         .arguments = netfw::pasta_arguments(target),
                         .descriptors = {-1, -1, pasta_errors_.get()}});
    ::signal(SIGPIPE, inherited);
    step_ = Step::namespaces;
    sys::checked(::setns(holder_.watch().get(), CLONE_NEWNET),
                 "cannot enter the network namespace");
  }

  sys::Descriptor obey(const HelperRequest& request) {
    switch (request.kind) {
      using enum HelperRequest::Kind;
      case keep: break;
      case start_bwrap: return spawn_bwrap();
      case await_network: wait_for_pasta(); break;
      case load_ruleset:
        step_ = Step::firewall;
        netfw::load_ruleset(take_text());
        break;
      case mount_namespace:
        step_ = Step::namespaces;
        return sys::Descriptor(sys::checked(::open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
                                            "cannot open the helper's mount namespace"));
      case socket:
        step_ = Step::namespaces;
        return sys::Descriptor(
            sys::checked(::socket(request.domain, request.type | SOCK_CLOEXEC, request.protocol),
                         "cannot open a socket in the sandbox's network"));
    }
    return {};
  }

  std::string take_text() {
    auto text = kept_.empty() ? std::nullopt : sys::read_all(kept_.back().get(), SIZE_MAX);
    if (!text) sys::throw_errno("cannot read a request from devbox");
    kept_.pop_back();
    return *std::move(text);
  }

  sys::Descriptor spawn_bwrap() {
    step_ = Step::bwrap;
    const std::string text = take_text();
    const auto words = sys::split(text, '\0');
    sys::Spawn bwrap{words[0], {words.begin() + 1, words.end()}, {}, {-1, -1}};
    for (const auto& descriptor : kept_) bwrap.descriptors.push_back(descriptor.get());
    sys::Child child = sys::spawn(bwrap);
    sys::Descriptor end = child.watch();
    child.release();
    return end;
  }

  /// pasta goes into the background when it is ready, and its first process then exits with 0.
  void wait_for_pasta() {
    step_ = Step::pasta;
    if (!pasta_) return;
    const sys::Descriptor end = pasta_.watch();
    pollfd watched{end.get(), POLLIN};
    const std::chrono::milliseconds time = config::limits::pasta_start_time;
    if (::poll(&watched, 1, static_cast<int>(time.count())) == 0) {
      throw sys::Error("pasta did not start in time");
    }
    if (const int status = pasta_.wait(); status != 0) {
      throw sys::Error(
          fmt::format("pasta failed with status {}: {}", status, last_words(pasta_errors_.get())));
    }
    if (!netfw::is_pasta_device_up()) throw sys::Error("pasta did not attach");
    ::kill(holder_.pid(), SIGKILL);
  }

  Step step_ = Step::namespaces;
  std::string failure_;
  std::string ruleset_;
  std::vector<sys::Descriptor> kept_;
  sys::Child holder_;
  sys::Child pasta_;
  sys::Descriptor pasta_errors_;
};

}  // namespace

void become_namespace_root(uid_t user, gid_t group) {
  set_kernel_setting("/proc/self/setgroups", "deny");
  set_kernel_setting("/proc/self/uid_map", fmt::format("0 {} 1", user));
  set_kernel_setting("/proc/self/gid_map", fmt::format("0 {} 1", group));
}

void run_helper(const HelperSetup& setup, int given_channel) noexcept {
  detach(given_channel);
  HelperProcess helper;
  helper.set_up(setup);
  helper.serve();
  ::_exit(0);
}

}  // namespace devbox::sandbox
