#include "audit/ship/shipper.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "audit/read/follower.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

using config::Collector;
using namespace std::chrono_literals;

Sender this_sender(const std::string& project) {
  utsname system{};
  ::uname(&system);
  const passwd* user = ::getpwuid(::getuid());
  return {system.nodename, user != nullptr ? user->pw_name : std::to_string(::getuid()), project};
}

std::string name_of(const Collector& collector) {
  return "the collector at " + (collector.authority.empty() ? collector.path : collector.authority);
}

}  // namespace

std::vector<Shipper> Shipper::all(const config::LogSettings& settings, const std::string& project,
                                  const Trust& trust) {
  std::vector<Shipper> shippers;
  for (const auto& collector : {settings.syslog, settings.otlp}) {
    if (!collector) continue;
    Shipper& shipper = shippers.emplace_back();
    shipper.collector_ = *collector;
    shipper.headers_ = settings.otlp_headers;
    shipper.sender_ = this_sender(project);
    shipper.trust_ = trust;
  }
  return shippers;
}

void Shipper::add(const Record& record) {
  const bool local = collector_.transport == Collector::Transport::local;
  batch_.push_back(collector_.protocol == Collector::Protocol::otlp
                       ? otlp_record(record)
                       : syslog_message(record, sender_, local));
}

void Shipper::send_syslog(Link& link) {
  if (collector_.transport == Collector::Transport::local ||
      collector_.transport == Collector::Transport::udp) {
    constexpr std::size_t datagram_bytes = 65'000;
    for (; !batch_.empty(); batch_.erase(batch_.begin())) {
      link.send(std::string_view(batch_.front()).substr(0, datagram_bytes));
    }
    return;
  }
  std::string stream;  // Counted octets: RFC 5425, 4.3, and RFC 6587, 3.4.1.
  for (const std::string& message : batch_) stream += fmt::format("{} {}", message.size(), message);
  link.send(stream);
  link.finish();
  batch_.clear();
}

void Shipper::send_otlp(Link& link) {
  const std::string body = otlp_request(batch_, sender_);
  std::string head = fmt::format(
      "POST {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n"
      "Connection: close\r\n",
      collector_.path, collector_.authority, body.size());
  for (const auto& [name, value] : headers_) head += fmt::format("{}: {}\r\n", name, value);
  link.send(head + "\r\n" + body);

  constexpr std::string_view start = "HTTP/1.1 ";
  std::string reply;
  while (reply.size() < start.size() + 3) {
    const std::string more = link.receive();
    if (more.empty()) throw sys::Error("it closed the connection");
    reply += more;
  }
  const auto status = sys::parse_number(reply.substr(start.size(), 3));
  if (!reply.starts_with("HTTP/1.") || !status) {
    throw sys::Error("it does not speak OTLP over HTTP, whose usual port is 4318");
  }
  // These are the statuses that OTLP lets a client retry.
  if (*status != 429 && (*status < 502 || *status > 504)) batch_.clear();
  if (*status / 100 != 2) throw sys::Error(fmt::format("it answered with status {}", *status));
}

void Shipper::deliver(Patience& patience) try {
  if (batch_.empty()) return;
  Link link(collector_, trust_, patience);
  collector_.protocol == Collector::Protocol::otlp ? send_otlp(link) : send_syslog(link);
} catch (const std::exception& error) {
  throw sys::Error(fmt::format("records did not reach {}: {}", name_of(collector_), error.what()));
}

void Shipper::follow(const sys::Path& log, Patience& patience) {
  auto opened = OpenLog::open({.path = log, .run = log.stem()}, ignore_warning);
  if (!opened) throw sys::Error("cannot read " + log.native() + " for " + name_of(collector_));
  Tail tail(std::move(*opened), 0, ignore_warning);
  std::string dropped;
  for (std::chrono::milliseconds pause = 0ms;;) {
    const bool stopping = patience.rest(pause);
    tail.poll([&](const Record& record) { add(record); },
              is_full() ? 0 : batch_records - batch_.size());
    const bool behind = is_full();
    try {
      deliver(patience);
      if (stopping && !behind) break;
      pause = behind ? 0ms : 500ms;
    } catch (const sys::Error& error) {
      if (stopping) throw;
      if (batch_.empty()) dropped = error.what();
      pause = std::clamp<std::chrono::milliseconds>(pause * 2, 500ms, 30s);
    }
  }
  if (!dropped.empty()) throw sys::Error(dropped);
}

}  // namespace devbox::audit
