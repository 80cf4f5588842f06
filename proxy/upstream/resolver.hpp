#pragma once

#include <deque>
#include <unordered_map>

#include "config/policy/host.hpp"
#include "proxy/io/promise.hpp"
#include "proxy/upstream/lookup.hpp"

namespace devbox::proxy {

/// Shares lookups among those who ask at about one time, and bounds how many are in flight.
class Resolver {
 public:
  Resolver(Loop& loop, const StartLookup& look_up) : loop_(loop), look_up_(look_up) {}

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
  const StartLookup& look_up_;
  std::unordered_map<std::string, Entry> entries_;
  std::deque<std::string> queued_;
  std::size_t running_ = 0;
  Deadline next_sweep_;
};

}  // namespace devbox::proxy
