#include "audit/ship/shipper.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <deque>
#include <utility>

#include "audit/read/follower.hpp"
#include "audit/ship/otlp_client.hpp"
#include "audit/ship/syslog_client.hpp"
#include "audit/show/units.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

using config::Collector;
using namespace std::chrono_literals;

Sender this_sender() {
  utsname system{};
  ::uname(&system);
  const passwd* user = ::getpwuid(::getuid());
  return {system.nodename, user != nullptr ? user->pw_name : std::to_string(::getuid())};
}

/// The flags of `devbox logs` that select a log. An event between runs has no run to name.
std::string selection_of(const RunLog& log) {
  if (sys::Path(log.path).parent_path().filename() != "events") return "--run " + log.run;
  return "--since " + time_text(time_in_name(log.run).value_or(Time()));
}

}  // namespace

/// A log of the queue, with the batch that was read from it and is not yet delivered.
class Shipper::Source {
 public:
  explicit Source(ShipQueue::Entry given) : entry(std::move(given)) {
    auto log = OpenLog::open({.path = entry.log, .run = entry.log.stem()}, ignore_warning);
    if (log) tail.emplace(std::move(*log), 0, ignore_warning);
  }

  ShipQueue::Entry entry;
  std::optional<Tail> tail;  ///< Nothing if retention has removed the log.
  std::vector<std::string> batch;
  std::uint64_t read = 0;
  bool may_grow = false;
};

Shipper::Shipper(ShipSettings settings, const sys::Path& state)
    : settings_(std::move(settings)),
      queue_(state, settings_.collector.protocol),
      sender_(this_sender()) {}

std::string Shipper::name() const {
  const Collector& collector = settings_.collector;
  return "the collector at " + (collector.authority.empty() ? collector.path : collector.authority);
}

void Shipper::add(const Record& record, std::string_view chain) {
  const bool local = settings_.collector.transport == Collector::Transport::local;
  batch_.push_back(settings_.collector.protocol == Collector::Protocol::otlp
                       ? otlp_record(record, chain)
                       : syslog_message(record, chain, sender_, local));
}

void Shipper::add(const Event& event) {
  const bool local = settings_.collector.transport == Collector::Transport::local;
  batch_.push_back(settings_.collector.protocol == Collector::Protocol::otlp
                       ? otlp_record(event)
                       : syslog_message(event, sender_, local));
}

void Shipper::send_syslog(StopDeadline& deadline) {
  SyslogClient client(settings_, deadline);
  if (settings_.collector.transport == Collector::Transport::local ||
      settings_.collector.transport == Collector::Transport::udp) {
    constexpr std::size_t datagram_bytes = 65'000;
    for (; !batch_.empty(); batch_.erase(batch_.begin())) {
      client.send(std::string_view(batch_.front()).substr(0, datagram_bytes));
    }
    return;
  }
  std::string stream;  // Counted octets: RFC 5425, 4.3, and RFC 6587, 3.4.1.
  for (const std::string& message : batch_) stream += fmt::format("{} {}", message.size(), message);
  client.send(stream);
  client.finish();
  batch_.clear();
}

void Shipper::send_otlp(StopDeadline& deadline) {
  if (const Time until = queue_.paused_until(); now() < until) {
    throw sys::Error("it has asked for a pause until " + local_time_text(until));
  }
  const OtlpReply reply = post_otlp(settings_, otlp_request(batch_, sender_), deadline);
  if (!reply.may_retry()) batch_.clear();
  if (reply.may_retry() && reply.retry_after > 0s) queue_.pause_until(now() + reply.retry_after);
  if (reply.status / 100 != 2) {
    throw sys::Error(fmt::format("it answered with status {}", reply.status));
  }
  if (reply.rejected > 0) {
    throw sys::Error(fmt::format("it rejected {}{}{}", counted(reply.rejected, "record"),
                                 reply.message.empty() ? "" : ": ", reply.message));
  }
}

void Shipper::deliver(StopDeadline& deadline) try {
  if (batch_.empty()) return;
  settings_.collector.protocol == Collector::Protocol::otlp ? send_otlp(deadline)
                                                            : send_syslog(deadline);
} catch (const std::exception& error) {
  throw sys::Error(fmt::format("records did not reach {}: {}", name(), error.what()));
}

bool Shipper::advance(Source& source, StopDeadline& deadline) {
  if (!source.tail) {
    refusals_.push_back(fmt::format("the log {} was removed before all of it had reached {}",
                                    source.entry.log.stem().native(), name()));
    return false;
  }
  set_project(source.entry.project);
  batch_ = std::move(source.batch);
  // A log always reads in the same order, so a count says where an earlier run left off.
  const std::uint64_t start = source.read;
  const std::size_t room = batch_records - std::min(batch_records, batch_.size());
  source.tail->on_event = [&](const Event& event) {
    if (++source.read > source.entry.sent) add(event);
  };
  const auto on_record = [&](const Record& record) {
    if (++source.read > source.entry.sent) add(record, source.tail->head());
  };
  source.may_grow = source.tail->poll(on_record, room);
  try {
    deliver(deadline);
  } catch (const sys::Error& error) {
    if (!batch_.empty()) {
      source.batch = std::move(batch_);
      throw;
    }
    if (!std::exchange(was_refused_, true)) {
      refusals_.push_back(fmt::format("{}; to send them again: devbox logs --all {} --send",
                                      error.what(), selection_of(source.tail->log())));
    }
  }
  if (source.read > source.entry.sent) source.entry.note_sent(source.read);
  return source.read - start >= room;
}

bool Shipper::can_confirm() const {
  return settings_.collector.transport != Collector::Transport::udp;
}

void Shipper::confirm_start(ShipQueue::Entry& own) {
  Source source(std::move(own));
  StopDeadline never(-1);
  advance(source, never);
  if (!refusals_.empty()) throw sys::Error(refusals_.front());
  own = std::move(source.entry);
}

std::vector<std::string> Shipper::follow(ShipQueue::Entry own, StopDeadline& deadline) {
  Source live(std::move(own));
  std::deque<sys::Path> backlog;
  std::ranges::move(queue_.list(), std::back_inserter(backlog));
  std::optional<Source> earlier;
  const auto advance_backlog = [&] {
    for (; !earlier && !backlog.empty(); backlog.pop_front()) {
      if (auto entry = ShipQueue::claim(backlog.front())) earlier.emplace(std::move(*entry));
    }
    if (earlier && !advance(*earlier, deadline)) {
      if (!earlier->may_grow) earlier->entry.remove();
      earlier.reset();
    }
    return earlier || !backlog.empty();
  };

  bool is_sent = false;
  for (std::chrono::milliseconds pause = 0ms; !deadline.has_passed();) {
    // The run's last line is written before the stop.
    const bool stopping = deadline.sleep(pause);
    try {
      const bool behind = !is_sent && advance(live, deadline);
      if (stopping && !behind && !std::exchange(is_sent, true)) live.entry.remove();
      const bool has_backlog = advance_backlog();
      if (is_sent && !has_backlog) return refusals_;
      pause = behind || has_backlog ? 0ms : 500ms;
    } catch (const sys::Error& error) {
      pause = std::clamp<std::chrono::milliseconds>(pause * 2, 500ms, 30s);
      if (!stopping && !deadline.has_passed()) continue;
      refusals_.push_back(fmt::format("{}; the next run sends them", error.what()));
      return refusals_;
    }
  }
  refusals_.push_back("records have yet to reach " + name() + "; the next run sends them");
  return refusals_;
}

}  // namespace devbox::audit
