#include <fcntl.h>
#include <fmt/core.h>

#include <map>

#include "cli/doctor/check.hpp"
#include "config/policy/capture.hpp"
#include "netfw/packet_log.hpp"
#include "netfw/sockets.hpp"
#include "runtime/plan/plan.hpp"
#include "sandbox/bwrap_backend.hpp"
#include "sandbox/session/session.hpp"
#include "sandbox/step.hpp"
#include "sys/readable.hpp"

namespace devbox::cli {
namespace {

using sandbox::Step;
using Status = Check::Status;

/// Whether a connection or a datagram for the outside arrives at `listener`.
bool is_captured(const netfw::SocketSource& inside, int type, const sys::Descriptor& listener) {
  const netfw::SocketAddress outside(*config::Address::parse(config::capture::gateway), 53);
  const sys::Descriptor client = inside(AF_INET, type | SOCK_NONBLOCK, 0);
  if (::connect(client.get(), outside.get(), outside.size()) != 0 && errno != EINPROGRESS) {
    return false;
  }
  ::send(client.get(), "?", 1, MSG_NOSIGNAL);
  return sys::is_readable(listener.get(), std::chrono::seconds(10));
}

/// The host's files, read-only, since the current directory need not be a project.
std::vector<sandbox::Mount> trial_mounts() {
  using enum sandbox::Mount::Kind;
  return {{read_only, "/", "/"}, {scratch, "/run"}, {processes, "/proc"}, {devices, "/dev"}};
}

/// Runs a shell, which runs `nested` around another one if it is given. False if only that fails.
bool run_command(const sandbox::Sandbox& box, const std::vector<sys::Path>& writable,
                 const sys::Path& nested = {}) {
  constexpr int nesting_failed = 3;
  const std::string script =
      nested.empty() ? ":"
                     : fmt::format(R"("$0" --unshare-user --ro-bind / / "$1" -c : || exit {})",
                                   nesting_failed);
  const sys::Path program = sys::find_host_program("sh", writable).value_or("/bin/sh");
  const sys::Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  sandbox::NoticeQueue notices;
  const auto result = sandbox::run_session(box.first_session(),
                                           {"/",
                                            program,
                                            {"sh", "-c", script, nested, program},
                                            {},
                                            {null.get(), null.get(), null.get()}},
                                           notices);
  if (result.status != 0 && result.status != nesting_failed) {
    throw sys::Error(
        fmt::format("a command ends with status {} {}", result.status, result.failure));
  }
  return result.status == 0;
}

class Trial {
 public:
  std::vector<Check> run() {
    attempt([&] { launch_without_pasta(); });
    attempt([&] { attach_pasta(); });
    std::vector<Check> rows;
    rows.reserve(checks_.size() + 1);
    for (const auto& [step, check] : checks_) rows.push_back(check);
    rows.push_back(nesting_);
    return rows;
  }

 private:
  template <typename Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const sandbox::StepError& error) {
      if (error.step() == Step::firewall) pass(Step::namespaces, "user, mount, pid and network");
      fail(error.step(), error);
    } catch (const sys::Error& error) {
      if (!error.remedy().empty()) return fail(step_, error);
      fail(step_, sandbox::StepError(step_, error.what()));
    }
  }

  void launch_without_pasta() {
    step_ = Step::namespaces;
    const auto backend = sandbox::make_bwrap_backend();
    sandbox::Helper helper({.egress = true}, {});
    const netfw::SocketSource inside = std::bind_front(&sandbox::Helper::socket, &helper);
    inside(AF_INET, SOCK_DGRAM, 0);
    pass(Step::namespaces, "user, mount, pid and network");

    step_ = Step::firewall;
    const sys::Descriptor listener = netfw::open_proxy_listener(inside);
    if (!is_captured(inside, SOCK_STREAM, listener) ||
        !is_captured(inside, SOCK_DGRAM, netfw::open_dns_socket(inside))) {
      throw sys::Error("the ruleset loads, but does not redirect");
    }
    sys::EventLoop loop;
    const netfw::PacketLog log(
        loop, inside, [](const netfw::Flow&, bool) {}, [](bool, std::uint64_t) {},
        [](std::uint16_t) {});
    pass(Step::firewall, "nf_tables, NAT, conntrack and nflog; TCP and DNS are captured");

    step_ = Step::bwrap;
    const auto box = backend->start({trial_mounts(), writable_}, helper);
    box->await_mounts();
    pass(Step::bwrap, backend->find_program(writable_));

    step_ = Step::seccomp;
    box->confine();
    const bool nests = run_command(*box, writable_, backend->find_program(writable_));
    pass(Step::seccomp, "a command runs under the filter");
    nesting_ =
        nests ? Check{nesting_.name, Status::ok, "a user namespace works inside"}
              : Check{nesting_.name, Status::warning,
                      "a user namespace does not work inside, so the sandboxes of Chromium and of "
                      "agents will fail",
                      "on Ubuntu 25.04 and later, look for denials by the profile unpriv_bwrap: "
                      "sudo dmesg | grep apparmor; elsewhere raise user.max_user_namespaces"};
  }

  void attach_pasta() {
    step_ = Step::pasta;
    const sys::Path pasta = runtime::find_pasta(writable_);
    sandbox::Helper({.pasta = true}, pasta).await_network();
    pass(Step::tun, "/dev/net/tun");
    pass(Step::pasta, pasta);
  }

  void pass(Step step, const std::string& detail) {
    Check& check = checks_.at(step);
    if (check.status != Status::failed) check = {check.name, Status::ok, detail};
  }

  void fail(Step step, const sys::Error& error) {
    Check& check = checks_.at(step);
    check = {check.name, Status::failed, error.what(), error.remedy()};
  }

  static std::pair<const Step, Check> untried(Step step, const char* name) {
    return {step, {name, Status::skipped, "not reached"}};
  }

  const std::vector<sys::Path> writable_ = own_project();
  Step step_ = Step::namespaces;
  Check nesting_{"nested sandbox", Status::skipped, "not reached"};
  std::map<Step, Check> checks_{untried(Step::namespaces, "user namespaces"),
                                untried(Step::firewall, "proxy: firewall"),
                                untried(Step::bwrap, "bwrap"),
                                untried(Step::seccomp, "seccomp"),
                                untried(Step::tun, "tun"),
                                untried(Step::pasta, "pasta")};
};

}  // namespace

std::vector<sys::Path> own_project() {
  const auto locations = config::Locations::discover();
  if (sys::is_within(locations.real_home, locations.project)) return {locations.state};
  return {locations.state, locations.project};
}

std::vector<Check> check_launch() { return Trial().run(); }

std::vector<Check> check_vm(const config::Overrides& flags) {
  std::optional<runtime::RunPlan> plan;
  try {
    const auto locations = config::Locations::discover();
    const config::Request request{.overrides = flags, .command = {"true"}};
    plan.emplace(locations, request, config::load_settings(locations, request));
    if (plan->settings.backend != config::Backend::vm) return {};
    const std::vector<sys::Path> writable = own_project();
    const auto backend = runtime::choose_backend(*plan);
    sandbox::Helper helper({.egress = true, .guest = true}, {});
    const auto box = backend->start({trial_mounts(), writable}, helper);
    box->await_mounts();
    box->confine();
    run_command(*box, writable);
    return {{"vm", Status::ok,
             fmt::format("{} runs a command {}", backend->find_program(writable).native(),
                         plan->settings.vm.emulate ? "under emulation" : "with KVM")}};
  } catch (const sys::Error& error) {
    // Settings that do not load have a row of their own.
    if (!plan && flags.backend.empty()) return {};
    return {{"vm", Status::failed, error.what(), error.remedy()}};
  }
}

}  // namespace devbox::cli
