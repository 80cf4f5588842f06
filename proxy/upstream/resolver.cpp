#include "proxy/upstream/resolver.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "config/limits.hpp"
#include "proxy/io/socket.hpp"

namespace devbox::proxy {
namespace {

// getaddrinfo does not tell the time to live. This only spares a burst its repeated lookups.
constexpr std::chrono::seconds success_lifetime{10};
constexpr std::chrono::seconds failure_lifetime{1};

std::optional<std::vector<config::Address>> own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  std::vector<config::Address> addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (const auto found = SocketAddress::from(entry->ifa_addr))
      addresses.push_back(found->address());
  }
  return addresses;
}

// RFC 8305, 4.
void alternate_families(std::vector<Located>& addresses) {
  for (auto at = addresses.begin(); at != addresses.end(); ++at) {
    const auto other = std::find_if(at + 1, addresses.end(), [&](const Located& later) {
      return later.address.is_v4() != at->address.is_v4();
    });
    if (other == addresses.end()) return;
    std::rotate(at + 1, other, other + 1);
  }
}

Lookup look_up(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &list)) {
    return {.error = ::gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  const auto own = own_addresses();
  if (!own) return {.error = "this machine's own addresses cannot be listed"};
  Lookup lookup;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = SocketAddress::from(entry->ai_addr)) {
      lookup.addresses.push_back(
          {found->address(), std::ranges::count(*own, found->address()) > 0});
    }
  }
  alternate_families(lookup.addresses);
  return lookup;
}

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
  try {
    // Nothing interrupts getaddrinfo, so the thread is left to itself. The mailbox drops its
    // answer if the loop, and so this resolver, has gone.
    std::thread([this, name, mailbox = loop_.mailbox()] {
      mailbox([this, name, lookup = look_up(name)] { finish(name, lookup); });
    }).detach();
  } catch (const std::system_error&) {
    // The sandbox shares the user's limit on processes, and can use it up.
    loop_.defer([this, name] { finish(name, {.error = "the limit on processes is reached"}); });
  }
}

void Resolver::finish(const std::string& name, Lookup lookup) {
  --running_;
  Entry& entry = entries_[name];
  entry.expiry = after(lookup.addresses.empty() ? failure_lifetime : success_lifetime);
  std::shared_ptr(entry.result)->set(std::move(lookup));
  start_queued();
}

}  // namespace devbox::proxy
