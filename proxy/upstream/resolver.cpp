#include "proxy/upstream/resolver.hpp"

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

// getaddrinfo does not tell the time to live. This only spares a burst its repeated lookups.
constexpr std::chrono::seconds success_lifetime{10};
constexpr std::chrono::seconds failure_lifetime{1};

}  // namespace

Task<Lookup> Resolver::resolve(const config::Host& host, Wakeup& wakeup) {
  const Deadline now = Clock::now();
  if (now >= next_sweep_) {
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.expiry <= now; });
    next_sweep_ = now + success_lifetime;
  }
  Entry& entry = entries_[host.text()];
  if (!entry.result || entry.expiry <= now) {
    entry = {std::make_shared<Promise<Lookup>>()};
    queued_.push_back(host.text());
  }
  const auto result = entry.result;
  start_queued();
  const Lookup* lookup = co_await result->get(wakeup, now + config::limits::resolve_time);
  if (lookup == nullptr) co_return Lookup{.error = "no answer in time", .timed_out = true};
  co_return *lookup;
}

void Resolver::start_queued() {
  while (!queued_.empty() && running_ < config::limits::concurrent_lookups) {
    const std::string& name = queued_.front();
    if (entries_[name].result.use_count() == 1) {
      entries_.erase(name);  // Everyone who asked has given up.
    } else {
      start(name);
    }
    queued_.pop_front();
  }
}

void Resolver::start(const std::string& name) {
  ++running_;
  // The mailbox drops the answer if the loop, and so this resolver, has gone.
  look_up_(name, [this, name, mailbox = loop_.mailbox()](Lookup lookup) {
    mailbox([this, name, lookup = std::move(lookup)] { finish(name, lookup); });
  });
}

void Resolver::finish(const std::string& name, Lookup lookup) {
  --running_;
  Entry& entry = entries_[name];
  entry.expiry = after(lookup.addresses.empty() ? failure_lifetime : success_lifetime);
  std::shared_ptr(entry.result)->set(std::move(lookup));
  start_queued();
}

}  // namespace devbox::proxy
