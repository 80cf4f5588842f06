#pragma once

#include <deque>
#include <memory>

#include "proxy/admission/owner_queries.hpp"
#include "proxy/io/promise.hpp"
#include "proxy/io/socket.hpp"

namespace devbox::sys::ipc {
class Channel;
}

namespace devbox::proxy {

/// The process behind a flow; nothing if it was gone.
using PendingOwner = Promise<std::optional<audit::Process>>;

/// The process, if it is known by now.
inline const audit::Process* process_of(const PendingOwner& owner) {
  const auto* found = owner.peek();
  return found != nullptr && *found ? &**found : nullptr;
}

/// Has owners looked up in another process, so that a slow /proc stalls no traffic.
class OwnerClient {
 public:
  OwnerClient(Loop& loop, sys::Descriptor socket);
  ~OwnerClient();

  std::shared_ptr<PendingOwner> look_up(const Flow& flow);
  /// Takes the answers until the loop stops.
  Task<> run();

 private:
  void send();
  void receive();

  Wakeup wakeup_;
  std::unique_ptr<sys::ipc::Channel> channel_;
  Socket socket_;
  std::deque<std::shared_ptr<PendingOwner>> awaited_;
  std::deque<OwnerQuery> unsent_;  ///< For the last of `awaited_`.
};

}  // namespace devbox::proxy
