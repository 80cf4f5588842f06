#pragma once

#include "proxy/io/promise.hpp"
#include "proxy/proxy.hpp"

namespace boost::asio {
class thread_pool;
}

namespace devbox::proxy {

/// The process behind a flow; nothing if it was gone.
using Owner = Promise<std::optional<audit::Process>>;

/// The process, if it is known by now.
inline const audit::Process* process_of(const Owner& owner) {
  const auto* found = owner.peek();
  return found != nullptr && *found ? &**found : nullptr;
}

/// Looks owners up on a thread of their own, so that a slow /proc stalls no traffic.
class Owners {
 public:
  Owners(Loop& loop, const decltype(Setup::find_owner)& find);
  ~Owners();

  std::shared_ptr<Owner> look_up(const Flow& flow);

 private:
  Loop& loop_;
  const decltype(Setup::find_owner)& find_;
  std::unique_ptr<asio::thread_pool> worker_;
};

}  // namespace devbox::proxy
