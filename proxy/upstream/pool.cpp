#include "proxy/upstream/pool.hpp"

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

constexpr std::chrono::seconds surplus_time{2};

}  // namespace

bool Pool::has_surplus() const { return entries_.size() > config::limits::idle_origin_connections; }

std::optional<Link> Pool::take(const Destination& destination, bool prefer_http2, bool careful,
                               Wakeup& wakeup) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const Link& link = entry->link;
    const bool fits = entry->destination == destination &&
                      (link.for_any_version || prefer_http2 == (link.session != nullptr));
    if (!fits || (link.session && !link.session->has_room())) {
      ++entry;
      continue;
    }
    if (link.session) return link.share();
    Link taken = std::move(entry->link);
    entry = entries_.erase(entry);
    if (taken.connection->stream().is_quiet(careful)) {
      taken.connection->stream().attach(wakeup);
      return taken;
    }
  }
  return std::nullopt;
}

void Pool::put(const Destination& destination, Link link) {
  std::chrono::milliseconds idle_time = config::limits::origin_idle_time;
  if (link.connection) {
    // Bytes after a reply would be taken for the reply to someone else's request.
    if (!link.connection->reusable() || !link.connection->stream().is_quiet(false)) return;
    link.connection->stream().attach(wakeup_);
    idle_time = link.connection->idle_time();
  }
  const Clock::time_point now = Clock::now();
  entries_.push_front({destination, std::move(link), now, now + idle_time});
  if (entries_.size() > most_) entries_.pop_back();
  if (now + idle_time < next_expiry_ || (has_surplus() && now + surplus_time < next_expiry_))
    wakeup_.notify();
}

Task<> Pool::tend() {
  while (!loop_.stopping()) {
    const Deadline now = Clock::now();
    // A session ends by itself when it has been idle.
    entries_.remove_if([&](const Entry& entry) {
      if (entry.link.session) return entry.link.session->ended();
      return entry.expiry <= now || !entry.link.connection->stream().is_quiet(false);
    });
    while (has_surplus() && entries_.back().since + surplus_time <= now) entries_.pop_back();
    next_expiry_ = entries_.empty() ? never : now + config::limits::origin_idle_time;
    if (has_surplus()) next_expiry_ = now + surplus_time;
    for (const Entry& entry : entries_) {
      if (entry.link.connection) next_expiry_ = std::min(next_expiry_, entry.expiry);
    }
    co_await wakeup_.until(next_expiry_);
  }
  entries_.clear();
}

}  // namespace devbox::proxy
