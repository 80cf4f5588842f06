#include "proxy/dns_server.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "config/policy/capture.hpp"
#include "proxy/dns/wire.hpp"

namespace devbox::proxy {
namespace {

using dns::Code;
using dns::Query;

constexpr std::uint16_t dns_port = 53;
/// Further refused lookups are logged without their process.
constexpr long most_waiting_refusals = 256;

struct Answer {
  std::string packet;
  /// Set for a lookup that is logged as refused.
  std::string_view reason = {};
  std::string detail = {};
};

Answer answer(Services& services, const Query& query) {
  const auto host = config::Host::parse(query.name);
  if (!host || host->address()) {
    return {query.reply(Code::no_such_name), "bad_name", "this is not a valid host name"};
  }
  // RFC 6761, 6.3. Development servers use such names for the sandbox's own loopback.
  if (("." + host->text()).ends_with(".localhost")) {
    return {query.reply(Code::no_error,
                        query.type == dns::a ? config::Address::parse("127.0.0.1") : std::nullopt)};
  }
  const config::Access access{config::Protocol::dns, *host, dns_port};
  const config::Verdict verdict = services.setup.policy->evaluate(access);
  // Resolvers ask for these beside an address. A record for each would only repeat the first.
  const bool routine = query.type == dns::aaaa || query.type == dns::https ||
                       query.type == dns::svcb || query.type == dns::ptr;
  if (routine) return {query.reply(verdict.allowed ? Code::no_error : Code::no_such_name)};
  if (!verdict.allowed) {
    return {query.reply(Code::no_such_name), name(verdict.reason), explain(access, verdict)};
  }
  if (query.type == dns::a) return {query.reply(Code::no_error, services.names.address_for(*host))};
  return {query.reply(Code::no_error), "record_type",
          fmt::format("only addresses can be looked up, not records of type {}", query.type)};
}

void record(Services& services, const Query& query, const Answer& refused,
            const PendingOwner& owner) {
  services.log.write().whole({.allowed = false,
                              .reason = refused.reason,
                              .detail = refused.detail,
                              .protocol = config::Protocol::dns,
                              .host = query.name,
                              .port = dns_port,
                              .process = process_of(owner)},
                             {});
}

void send(const sys::Descriptor& socket, const Answer& reply, const SocketAddress& receiver) {
  ::sendto(socket.get(), reply.packet.data(), reply.packet.size(), MSG_DONTWAIT, receiver.get(),
           receiver.size());
}

/// Logs a refusal with the name of its process, and only then answers: the sender lives at least
/// until it has its answer.
Task<> refuse(Services& services, std::shared_ptr<const sys::Descriptor> socket, Query query,
              Answer refusal, SocketAddress sender) {
  static const config::Address gateway = *config::Address::parse(config::capture::gateway);
  Wakeup wakeup(services.loop);
  const auto owner =
      services.owners.look_up({false, sender.address(), sender.port(), gateway, dns_port});
  co_await owner->get(wakeup, after(config::limits::resolve_time));
  record(services, query, refusal, *owner);
  send(*socket, refusal, sender);
}

}  // namespace

Task<> serve_dns_datagrams(Services& services, sys::Descriptor descriptor) {
  Wakeup wakeup(services.loop);
  // Each refusal under way holds a copy.
  const auto shared = std::make_shared<const sys::Descriptor>(std::move(descriptor));
  Socket socket(shared->get(), wakeup);
  std::array<char, 512> packet{};
  for (bool running = true;;) {
    SocketAddress sender;
    socklen_t sender_size = sender.size();
    const ssize_t size = ::recvfrom(socket.fd(), packet.data(), packet.size(), MSG_DONTWAIT,
                                    sender.get(), &sender_size);
    if (size < 0) {
      if (!running) co_return;
      socket.await_readable();
    } else if (const auto query = Query::parse({packet.data(), static_cast<std::size_t>(size)})) {
      const Answer result = answer(services, *query);
      const bool refused = !result.reason.empty();
      if (refused && shared.use_count() <= most_waiting_refusals) {
        services.loop.spawn(refuse(services, shared, *query, result, sender));
      } else {
        if (refused) record(services, *query, result, PendingOwner());
        send(*shared, result, sender);
      }
    }
    if (size >= 0) wakeup.notify();
    running = co_await wakeup.until(never);
  }
}

// Each message follows its length in two bytes (RFC 1035, 4.2.2).
Task<> serve_dns_stream(Client& client, Stream& stream, Wakeup& wakeup) {
  co_await client.owner->get(wakeup, after(config::limits::resolve_time));
  const Idle idle(wakeup);
  for (bool in_time = true; in_time;) {
    const std::string_view input = stream.input();
    const auto* bytes = reinterpret_cast<const unsigned char*>(input.data());
    const std::size_t size = input.size() < 2 ? 0 : bytes[0] * 256U + bytes[1];
    Io step = stream.flush();
    if (step == Io::ok && input.size() < 2 + size) {
      step = stream.fill();
    } else if (step == Io::ok) {
      const auto query = Query::parse(input.substr(2, size));
      if (!query) co_return;
      stream.consume(2 + size);
      const Answer result = answer(client.services, *query);
      if (!result.reason.empty()) record(client.services, *query, result, *client.owner);
      const std::size_t length = result.packet.size();
      stream.write(std::string{static_cast<char>(length >> 8), static_cast<char>(length)});
      stream.write(result.packet);
    }
    if (step == Io::closed || step == Io::failed) co_return;
    if (step == Io::ok) wakeup.notify();
    in_time = co_await wakeup.until(after(config::limits::head_time));
  }
}

}  // namespace devbox::proxy
