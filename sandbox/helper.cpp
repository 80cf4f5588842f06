#include "sandbox/helper.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "sandbox/helper_process.hpp"
#include "sandbox/helper_protocol.hpp"
#include "sys/ipc/channel.hpp"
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

sys::Descriptor unwrap(helper_calls::Result result) {
  if (result.failure) throw StepError(result.failure->step, result.failure->cause);
  return std::move(result.descriptor);
}

}  // namespace

Helper::Helper(const netfw::NetworkPlan& plan, const sys::Path& pasta,
               const std::optional<containers::SubordinateIds>& ids) {
  require_descriptors();
  auto ends = sys::make_socket_pair();
  const HelperSetup setup{::geteuid(), ::getegid(), netfw::ruleset(plan), pasta, ids.has_value()};
  const sys::ForkOptions options{.name = "devbox-helper",
                                 .role = "the sandbox's helper process",
                                 .keep = {ends.second.get()},
                                 .namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID,
                                 .own_session = true};
  try {
    process_ = sys::ForkedChild(options, [&] { run_helper(setup, std::move(ends.second)); });
  } catch (const sys::Error& error) {
    throw StepError(Step::namespaces, error.what());
  }
  if (ids) {
    ids->map(process_.pid());
    if (!sys::send_message(ends.first.get(), "+")) sys::throw_errno("cannot reach the helper");
  }
  constexpr sys::ipc::Limits limits{.bytes = 1 << 20, .descriptors = 1};
  channel_ = std::make_unique<sys::ipc::Channel>(std::move(ends.first), limits, options.role);
}

Helper::~Helper() = default;

sys::Descriptor Helper::start_bwrap(const sys::Path& program, std::vector<std::string> arguments,
                                    std::vector<sys::Descriptor> descriptors) {
  return unwrap(channel_->call(
      helper_calls::StartBwrap{program, std::move(arguments), std::move(descriptors)}));
}

void Helper::start_engine(containers::EngineStart start) {
  unwrap(channel_->call(helper_calls::StartEngine{std::move(start)}));
}

void Helper::await_network() { unwrap(channel_->call(helper_calls::AwaitNetwork{})); }

sys::Descriptor Helper::mount_namespace() {
  return unwrap(channel_->call(helper_calls::OpenMountNamespace{}));
}

void Helper::apply(const netfw::NetworkPlan& plan) {
  unwrap(channel_->call(helper_calls::LoadRuleset{netfw::ruleset(plan)}));
}

sys::Descriptor Helper::socket(int domain, int type, int protocol) {
  return unwrap(channel_->call(helper_calls::OpenSocket{domain, type, protocol}));
}

sys::Descriptor Helper::open_guest_device() {
  return unwrap(channel_->call(helper_calls::OpenGuestDevice{}));
}

void Helper::kill() const { process_.signal(SIGKILL); }

}  // namespace devbox::sandbox
