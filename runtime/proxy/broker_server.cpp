#include "runtime/proxy/broker_server.hpp"

#include <atomic>
#include <system_error>

#include "config/limits.hpp"
#include "runtime/proxy/protocol.hpp"
#include "sys/ipc/handlers.hpp"
#include "sys/thread.hpp"

namespace devbox::runtime {
namespace {

using namespace to_broker;
using sys::ipc::Channel;
using to_proxy::Answer;

void look_up(const LookUp& request, const std::shared_ptr<Channel>& orders,
             const std::shared_ptr<std::atomic<std::size_t>>& running) {
  const std::string name = config::Host::parse(request.name).value().text();
  if (++*running > config::limits::concurrent_lookups) throw std::length_error("too many lookups");
  const auto answer = [ticket = request.ticket, orders, running](proxy::Lookup lookup) {
    --*running;
    orders->send(Answer<proxy::Lookup>{ticket, std::move(lookup)});
  };
  try {
    // Nothing interrupts getaddrinfo, so the thread is left to itself. A slow name delays no other.
    sys::start_thread([name, answer] { answer(proxy::look_up(name)); }).detach();
  } catch (const std::system_error&) {
    // The sandbox shares the user's limit on processes, and can use it up.
    answer({.error = "the limit on processes is reached"});
  }
}

void ask(const Ask& request, const BrokerServices& services,
         const std::shared_ptr<Channel>& orders) {
  services.decide_unknown(request.access.view(), request.process ? &*request.process : nullptr,
                          [ticket = request.ticket, orders](proxy::Decision decision) {
                            orders->send(Answer<proxy::Decision>{ticket, std::move(decision)});
                          });
}

void send_tracked_files(const BrokerServices& services, Channel& requests) {
  try {
    services.tracked_files(
        [&](std::string_view content) { requests.send(TrackedFile{std::string(content)}); });
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // The sandbox can break the repository. What was not sent until then stays guarded.
  }
  requests.send(TrackedFile{});
}

}  // namespace

void serve_as_broker(const BrokerServices& services, Channel& requests,
                     const std::shared_ptr<Channel>& orders) {
  const auto lookups = std::make_shared<std::atomic<std::size_t>>();
  const auto login = [&](const auto& request) -> proxy::credentials::LoginStore& {
    if (request.login >= services.logins.size()) throw sys::ipc::Malformed();
    return *services.logins[request.login];
  };
  const PackageCache& cache = services.package_cache;
  sys::ipc::Handlers()
      .on<LookUp>([&](const LookUp& request) { look_up(request, orders, lookups); })
      .on<Ask>([&](const Ask& request) { ask(request, services, orders); })
      .on<SendTrackedFiles>([&](SendTrackedFiles) { send_tracked_files(services, requests); })
      .on<OpenCached>([&](const OpenCached& request) {
        orders->send(
            Answer<proxy::cache::File>{request.ticket, cache.open(request.url, request.may_add)});
      })
      .on<KeepCached>([&](const KeepCached& request) { cache.keep(request.url, request.file); })
      .on<DropCached>([&](const DropCached& request) { cache.drop(request.url); })
      .on<ReadTokens>([&](ReadTokens request) { return login(request).tokens(); })
      .on<CheckWritable>([&](CheckWritable request) { login(request).check_writable(); })
      .on<SaveTokens>([&](const SaveTokens& save) { login(save).save(save.tokens, save.adopted); })
      .on<TryLock>([&](TryLock request) { return login(request).try_lock(request.lock); })
      .on<RenewLock>([&](RenewLock request) { login(request).renew(request.lock); })
      .on<Unlock>([&](Unlock request) { login(request).unlock(request.lock); })
      .serve(requests);
}

}  // namespace devbox::runtime
