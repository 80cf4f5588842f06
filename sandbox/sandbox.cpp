#include "sandbox/sandbox.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "sandbox/bwrap.hpp"
#include "sandbox/init/protocol.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/step.hpp"

namespace devbox::sandbox {

Sandbox::Sandbox(Helper& helper, const sys::Path& bwrap, std::span<const Mount> mounts)
    : errors_(sys::memory_file({})) {
  auto [ours, theirs] = sys::make_socket_pair();
  socket_ = std::move(ours);
  BwrapCall call = bwrap_call(mounts, ::geteuid(), ::getegid());
  std::vector<sys::Descriptor> given;
  given.emplace_back(
      sys::checked(::fcntl(errors_.get(), F_DUPFD_CLOEXEC, 0), "cannot start bwrap"));
  given.push_back(std::move(theirs));
  for (const auto content : call.contents) given.push_back(sys::memory_file(content));
  bwrap_end_ = helper.start_bwrap(bwrap, std::move(call.arguments), std::move(given));
}

pid_t Sandbox::await_init() {
  init::Message message{};
  std::array<int, 2> given{};
  // If bwrap is killed early, its child waits for it for ever, and keeps the socket open.
  std::array<pollfd, 2> watched{{{socket_.get(), POLLIN}, {bwrap_end_.get(), POLLIN}}};
  TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
  if (watched[0].revents == 0 || !init::receive(socket_.get(), message, given)) {
    throw StepError(Step::bwrap, "cannot build the sandbox: " + sys::last_words(errors_.get()));
  }
  processes_.reset(given[0]);
  const sys::Descriptor made_by_init(given[1]);
  ucred peer{};
  socklen_t size = sizeof peer;
  sys::checked(::getsockopt(made_by_init.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size),
               "cannot identify the sandbox's init");
  root_ = fmt::format("/proc/{}/root", peer.pid);
  return peer.pid;
}

void Sandbox::confine(const sys::Descriptor& filter, bool strict_sockets) {
  const sys::Descriptor ruleset = landlock_ruleset(strict_sockets, root_);
  const std::array given{filter.get(), ruleset.get()};
  init::Message reply{init::Kind::failed, EPIPE};
  init::send(socket_.get(), {init::Kind::confine}, std::span(given).first(ruleset ? 2 : 1));
  init::receive(socket_.get(), reply);
  if (reply.kind != init::Kind::done) {
    throw StepError(Step::seccomp,
                    fmt::format("cannot apply seccomp and Landlock: {}", ::strerror(reply.value)));
  }
}

sys::Descriptor Sandbox::listen(const sys::Descriptor& filter) {
  init::Message reply{};
  std::array<int, 1> listener{-1};
  init::send(socket_.get(), {init::Kind::listen}, std::array{filter.get()});
  init::receive(socket_.get(), reply, listener);
  return sys::Descriptor(listener[0]);
}

void Sandbox::add_session(const sys::Descriptor& socket) const {
  if (!init::send(socket_.get(), {init::Kind::join}, std::array{socket.get()})) {
    sys::throw_errno("cannot reach the sandbox");
  }
}

}  // namespace devbox::sandbox
