#include "runtime/proxy/broker_server.hpp"

#include <system_error>
#include <thread>

#include "config/limits.hpp"
#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {
namespace {

using proxy::credentials::LoginStore;

void answer(Link& orders, std::uint64_t ticket, const auto& value) {
  FieldWriter out = message(Order::answer).number(ticket);
  write(out, value);
  orders.send(out);
}

void tend_login(Request request, LoginStore& login, Link& link, FieldReader& in) {
  const auto lock = [&] { return read_enum(in, LoginStore::Lock::write); };
  if (request == Request::renew) return login.renew(lock());
  if (request == Request::unlock) return login.unlock(lock());
  link.reply([&](FieldWriter& out) {
    if (request == Request::tokens) write(out, login.tokens());
    if (request == Request::check_login) login.check_writable();
    if (request == Request::lock) out.number(login.try_lock(lock()));
    if (request != Request::save_login) return;
    const auto tokens = read_tokens(in);
    login.save(tokens, in.number() != 0);
  });
}

}  // namespace

void BrokerServer::serve(Link& link) try {
  while (auto request = link.receive()) obey(link, *request);
} catch (const std::exception&) {
  link.shut_down();
}

void BrokerServer::obey(Link& link, FieldReader& in) {
  const Request request = read_enum(in, Request::unlock);
  if (request == Request::look_up) return look_up(in);
  if (request == Request::ask) return ask(in);
  if (request == Request::tracked_files) return send_tracked_files(link);
  tend_login(request, *services_.logins.at(in.number()), link, in);
}

void BrokerServer::look_up(FieldReader& in) {
  const std::uint64_t ticket = in.number();
  const std::string name = read_host(in).text();
  if (++*lookups_ > config::limits::concurrent_lookups) throw std::length_error("too many lookups");
  try {
    // Nothing interrupts getaddrinfo, so the thread is left to itself. A slow name delays no other.
    std::thread([ticket, name, orders = orders_, lookups = lookups_] {
      const proxy::Lookup lookup = proxy::look_up(name);
      --*lookups;
      answer(*orders, ticket, lookup);
    }).detach();
  } catch (const std::system_error&) {
    // The sandbox shares the user's limit on processes, and can use it up.
    --*lookups_;
    answer(*orders_, ticket, proxy::Lookup{.error = "the limit on processes is reached"});
  }
}

void BrokerServer::ask(FieldReader& in) {
  const std::uint64_t ticket = in.number();
  const config::Protocol protocol = read_enum(in, config::Protocol::dns);
  const config::Host host = read_host(in);
  const config::Access access{protocol, host, read_port(in), in.text(), in.text()};
  const auto process = read_process(in);
  services_.rule_on_unknown(
      access, process ? &*process : nullptr,
      [ticket, orders = orders_](const proxy::Ruling& ruling) { answer(*orders, ticket, ruling); });
}

void BrokerServer::send_tracked_files(Link& link) {
  try {
    services_.tracked_files(
        [&](std::string_view content) { link.send(FieldWriter().text(content)); });
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // The sandbox can break the repository. What was not sent until then stays guarded.
  }
  link.send({});
}

}  // namespace devbox::runtime
