#pragma once

#include <deque>
#include <unordered_map>

#include "config/host.hpp"
#include "proxy/io/promise.hpp"

namespace devbox::proxy {

/// An address that a host stands for.
struct Located {
  config::Address address;
  bool own;  ///< One of this machine's interfaces has it.
};

struct Lookup {
  std::vector<Located> addresses;  ///< In the order to try them: the families take turns.
  std::string error;               ///< Why there are none.
  bool timed_out = false;
};

/// Asks the host's own resolver, which knows its split DNS, hosts file and VPNs. Each name in
/// flight has a thread, so a slow one delays no other.
class Resolver {
 public:
  explicit Resolver(Loop& loop) : loop_(loop) {}

  Task<Lookup> resolve(const config::Host& host, Wakeup& wakeup);

 private:
  struct Entry {
    std::shared_ptr<Promise<Lookup>> result;
    Deadline expiry = never;
  };

  void start_queued();
  void start(const std::string& name);
  void finish(const std::string& name, Lookup lookup);

  Loop& loop_;
  std::unordered_map<std::string, Entry> entries_;
  std::deque<std::string> queued_;
  std::size_t running_ = 0;
  Deadline next_sweep_;
};

}  // namespace devbox::proxy
