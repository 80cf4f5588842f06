#include "sandbox/helper_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "config/limits.hpp"
#include "netfw/namespace.hpp"
#include "netfw/plan.hpp"
#include "sandbox/helper_protocol.hpp"
#include "sys/forked_child.hpp"
#include "sys/ipc/handlers.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/readable.hpp"

namespace devbox::sandbox {
namespace {

using namespace helper_calls;
namespace ipc = sys::ipc;

/// The failure of `action`, if any, as a failure of `step` as that stands afterwards.
std::optional<Result::Failure> attempt(const Step& step, const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const std::exception& error) {
    return Result::Failure{step, error.what()};
  }
}

/// Makes a network namespace and keeps it open to pasta, which may not look at a process that has
/// more capabilities than itself.
void hold_new_network(sys::Descriptor socket) {
  Step step = Step::namespaces;
  const auto failure = attempt(step, [&] {
    sys::checked(::unshare(CLONE_NEWNET), "cannot make a network namespace");
    step = Step::tun;
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, 2> none{};
    if (!netfw::make_pasta_device() || ::syscall(SYS_capset, &header, &none) != 0)
      sys::throw_errno("cannot use /dev/net/tun");
  });
  if (ipc::Channel(std::move(socket), ipc::unlimited).send(Result{failure})) ::pause();
}

class HelperProcess {
 public:
  /// After a failure here, every request is answered with it.
  void set_up(const HelperSetup& setup) {
    failure_ = attempt(step_, [&] {
      // pasta and bwrap keep their capabilities across exec only as this namespace's root.
      if (!setup.is_mapped) become_namespace_root(setup.user, setup.group);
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

  void serve(ipc::Channel& channel) {
    ipc::Handlers handlers;
    handlers.defer<StartBwrap>([&](StartBwrap call) {
      channel.reply<StartBwrap>(perform(Step::bwrap, [&] { return spawn_bwrap(std::move(call)); }));
      load_first_ruleset();
    });
    handlers.on<StartEngine>([&](StartEngine call) {
      return perform(Step::namespaces, [&] { start_engine(std::move(call.start)); });
    });
    handlers.on<OpenMountNamespace>([&](OpenMountNamespace) {
      return perform(Step::namespaces, [] {
        return sys::Descriptor(sys::checked(::open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
                                            "cannot open the helper's mount namespace"));
      });
    });
    handlers.on<AwaitNetwork>([&](AwaitNetwork) {
      load_first_ruleset();
      return perform(Step::pasta, [&] { wait_for_pasta(); });
    });
    handlers.on<LoadRuleset>([&](const LoadRuleset& call) {
      load_first_ruleset();
      return perform(Step::firewall, [&] { netfw::load_ruleset(call.script); });
    });
    handlers.on<OpenSocket>([&](OpenSocket call) {
      load_first_ruleset();
      return perform(Step::namespaces, [&] {
        return sys::Descriptor(
            sys::checked(::socket(call.domain, call.type | SOCK_CLOEXEC, call.protocol),
                         "cannot open a socket in the sandbox's network"));
      });
    });
    handlers.on<OpenGuestDevice>([&](OpenGuestDevice) {
      load_first_ruleset();
      return perform(Step::tun, netfw::open_guest_device);
    });
    handlers.serve(channel);
  }

 private:
  /// It loads while bwrap builds its mounts, and before any request about the network is served.
  void load_first_ruleset() {
    if (failure_ || ruleset_.empty()) return;
    failure_ = attempt(Step::firewall, [&] { netfw::load_ruleset(std::exchange(ruleset_, {})); });
  }

  /// `action` returns a descriptor, or nothing.
  template <typename Action>
  Result perform(Step step, const Action& action) {
    Result result{failure_};
    if (failure_) return result;
    result.failure = attempt(step, [&] {
      if constexpr (std::is_void_v<decltype(action())>) {
        action();
      } else {
        result.descriptor = action();
      }
    });
    return result;
  }

  /// pasta has to start in the host's network namespace, which the helper cannot go back to.
  void enter_network_with_pasta(const sys::Path& pasta) {
    auto ends = sys::make_socket_pair();
    holder_ = sys::ForkedChild({"devbox-netns", "the holder of the network", {ends.second.get()}},
                               [&] { hold_new_network(std::move(ends.second)); });
    ends.second.reset();
    auto report = ipc::Channel(std::move(ends.first), ipc::unlimited).receive();
    if (!report) holder_.join();
    if (const auto failure = report.value().open<Result>().failure) {
      step_ = failure->step;
      throw sys::Error(failure->cause);
    }

    step_ = Step::pasta;
    const std::string target = fmt::format("/proc/{}/ns/net", holder_.pid());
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

  static sys::Descriptor spawn_bwrap(StartBwrap call) {
    sys::Spawn bwrap{std::move(call.program), std::move(call.arguments), {}, {-1, -1}};
    for (const auto& descriptor : call.descriptors) bwrap.descriptors.push_back(descriptor.get());
    sys::Child child = sys::spawn(bwrap);
    sys::Descriptor end = child.watch();
    child.release();
    return end;
  }

  void start_engine(containers::EngineStart start) {
    // Containers publish ports such as 80. devbox's own are taken before any command runs.
    sys::try_kernel_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    engine_ = sys::ForkedChild({"devbox-engine",
                                "the container engine",
                                {start.errors.get(), start.progress.get(), start.sandbox_init.get(),
                                 start.seccomp_filter.get(), start.landlock_ruleset.get()}},
                               [&] { containers::run_engine(std::move(start)); });
  }

  /// pasta goes into the background when it is ready, and its first process then exits with 0.
  void wait_for_pasta() {
    if (!pasta_) return;
    if (!sys::is_readable(pasta_.watch().get(), config::limits::pasta_start_time)) {
      throw sys::Error("pasta did not start in time");
    }
    if (const int status = pasta_.wait(); status != 0) {
      // Old versions of pasta complain of every message that no system log took.
      throw sys::Error(fmt::format("pasta failed with status {}: {}", status,
                                   sys::last_words(pasta_errors_.get(), "bytes to syslog")));
    }
    if (!netfw::is_pasta_device_up()) throw sys::Error("pasta did not attach");
    holder_.signal(SIGKILL);
  }

  Step step_ = Step::namespaces;
  std::optional<Result::Failure> failure_;
  std::string ruleset_;
  sys::ForkedChild holder_;
  sys::ForkedChild engine_;
  sys::Child pasta_;
  sys::Descriptor pasta_errors_;
};

}  // namespace

void become_namespace_root(uid_t user, gid_t group) {
  sys::set_kernel_setting("/proc/self/setgroups", "deny");
  sys::set_kernel_setting("/proc/self/uid_map", fmt::format("0 {} 1", user));
  sys::set_kernel_setting("/proc/self/gid_map", fmt::format("0 {} 1", group));
}

void run_helper(const HelperSetup& setup, sys::Descriptor socket) {
  char mapped = 0;
  if (setup.is_mapped && ::read(socket.get(), &mapped, 1) != 1) return;
  ipc::Channel channel(std::move(socket), ipc::unlimited);
  HelperProcess helper;
  helper.set_up(setup);
  helper.serve(channel);
}

}  // namespace devbox::sandbox
