#include "proxy/upstream/pool.hpp"

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

constexpr std::chrono::seconds surplus_time{2};

}  // namespace

bool Pool::has_surplus() const { return entries_.size() > config::limits::idle_origin_connections; }

std::optional<UpstreamConnection> Pool::take(const Destination& destination, bool prefer_http2,
                                             bool careful, Wakeup& wakeup) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const UpstreamConnection& upstream = entry->upstream;
    const bool fits = entry->destination == destination &&
                      (upstream.for_any_version || prefer_http2 == (upstream.http2 != nullptr));
    if (!fits || (upstream.http2 && !upstream.http2->has_room())) {
      ++entry;
      continue;
    }
    if (upstream.http2) return upstream.share();
    UpstreamConnection taken = std::move(entry->upstream);
    entry = entries_.erase(entry);
    if (taken.http1->stream().is_quiet(careful)) {
      taken.http1->stream().attach(wakeup);
      return taken;
    }
  }
  return std::nullopt;
}

void Pool::put(const Destination& destination, UpstreamConnection upstream) {
  std::chrono::milliseconds idle_time = config::limits::origin_idle_time;
  if (upstream.http1) {
    // Bytes after a reply would be taken for the reply to someone else's request.
    if (!upstream.http1->reusable() || !upstream.http1->stream().is_quiet(false)) return;
    upstream.http1->stream().attach(wakeup_);
    idle_time = upstream.http1->idle_time();
  }
  const Clock::time_point now = Clock::now();
  entries_.push_front({destination, std::move(upstream), now, now + idle_time});
  if (entries_.size() > most_) entries_.pop_back();
  if (now + idle_time < next_expiry_ || (has_surplus() && now + surplus_time < next_expiry_))
    wakeup_.notify();
}

Task<> Pool::run() {
  while (!loop_.stopping()) {
    const Deadline now = Clock::now();
    // A session ends by itself when it has been idle.
    entries_.remove_if([&](const Entry& entry) {
      if (entry.upstream.http2) return entry.upstream.http2->ended();
      return entry.expiry <= now || !entry.upstream.http1->stream().is_quiet(false);
    });
    while (has_surplus() && entries_.back().since + surplus_time <= now) entries_.pop_back();
    next_expiry_ = entries_.empty() ? never : now + config::limits::origin_idle_time;
    if (has_surplus()) next_expiry_ = now + surplus_time;
    for (const Entry& entry : entries_) {
      if (entry.upstream.http1) next_expiry_ = std::min(next_expiry_, entry.expiry);
    }
    co_await wakeup_.until(next_expiry_);
  }
  entries_.clear();
}

}  // namespace devbox::proxy
