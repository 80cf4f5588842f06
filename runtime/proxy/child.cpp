#include "runtime/proxy/child.hpp"

#include <unistd.h>

#include "proxy/credentials/vault/vault.hpp"
#include "runtime/log/directory.hpp"
#include "runtime/log/maintenance.hpp"
#include "runtime/proxy/broker_client.hpp"
#include "runtime/proxy/confinement.hpp"
#include "runtime/proxy/protocol.hpp"
#include "runtime/proxy/scrub.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

using namespace to_proxy;

class ProxyChild {
 public:
  ProxyChild(const ProxyContext& context, ProxySockets sockets)
      : context_(context),
        plan_(context.plan),
        orders_(std::move(sockets.orders), sys::ipc::unlimited),
        requests_(std::move(sockets.requests), sys::ipc::unlimited),
        owners_(std::move(sockets.owners)) {}

  [[noreturn]] void run() {
    try {
      prepare();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    // This thread never waits for the proxy's, which may be waiting for devbox to be heard here.
    handlers().serve(orders_);
    // The proxy's thread may be waiting too, so nothing is destroyed.
    ::_exit(0);
  }

 private:
  void prepare() {
    const config::Locations& places = plan_.locations;
    log_.emplace(log_directory(places), context_.run, run_info(plan_),
                 plan_.settings.log.max_run_bytes);
    log_->set_capture(plan_.settings.log.capture_headers, plan_.settings.log.capture_body_bytes);
    confine_as_proxy(plan_.network.egress, {places.real_home, places.project, places.state});
    // Only now, since OpenSSL finds its settings through it.
    scrub_environment();
  }

  sys::ipc::Handlers handlers() {
    sys::ipc::Handlers handlers;
    handlers.on<Start>(std::bind_front(&ProxyChild::start, this))
        .on<Watch>(std::bind_front(&ProxyChild::watch, this))
        .defer<SetPolicy>(std::bind_front(&ProxyChild::set_policy, this))
        .on<RecordFlow>([this](RecordFlow order) {
          proxy_->record_flow(order.flow, order.passed, std::move(order.owner));
        })
        .defer<BeginRecord>(std::bind_front(&ProxyChild::begin_record, this))
        .on<RecordRefusals>(std::bind_front(&ProxyChild::record_refusals, this))
        .on<RecordFiles>(std::bind_front(&ProxyChild::record_files, this))
        .on<UpdateRecord>(std::bind_front(&ProxyChild::update_record, this))
        .on<EndRecord>(std::bind_front(&ProxyChild::end_record, this))
        .defer<Stop>([this](Stop) { stop(); });
    broker_.take_answers(handlers);
    return handlers;
  }

  void start(Start order) {
    if (failure_) std::rethrow_exception(failure_);
    proxy::Setup setup{.tcp_listener = std::move(order.listener),
                       .dns_socket = std::move(order.dns_socket),
                       .policy = plan_.policy,
                       .log = &*log_,
                       .authority = context_.authority,
                       .roots = context_.roots,
                       .upstream = plan_.settings.network.upstream,
                       .sent_limits = plan_.settings.sent_limits,
                       .packages = plan_.settings.packages,
                       .package_cache = {plan_.settings.packages.cache_bytes > 0},
                       .owners = std::move(owners_)};
    broker_.provide(setup, order.asks);
    vault_ = &context_.credentials.arm(broker_.tracked_files(),
                                       std::bind_front(&BrokerClient::next_login, &broker_));
    proxy_.emplace(std::move(setup));
  }

  void watch(Watch order) {
    proxy_->arm([vault = vault_, masked = std::move(order.masked)] {
      for (const auto& [name, value] : masked) vault->watchlist().add(name, value);
      return vault->idle() ? nullptr : vault;
    });
  }

  void set_policy(SetPolicy order) {
    proxy_->set_policy(std::make_shared<const config::NetworkPolicy>(std::move(order.settings)),
                       [this] { orders_.reply<SetPolicy>(); });
  }

  void begin_record(BeginRecord given) {
    proxy_->with_log([this, order = std::move(given)](audit::Writer& log) {
      const audit::Attempt attempt{.allowed = order.allowed,
                                   .rule = order.rule,
                                   .reason = order.reason,
                                   .detail = order.detail,
                                   .protocol = config::Protocol::tcp,
                                   .host = order.host,
                                   .port = order.port,
                                   .process = order.owner ? &*order.owner : nullptr};
      if (!attempt.allowed) log.whole(attempt, {});
      const bool has_room = !log.is_full();
      const audit::Writer::Id id = attempt.allowed && has_room ? log.begin(attempt) : 0;
      const bool written = log.flush() && has_room;
      if (!written && id != 0) log.end(id, {.refused = true, .reason = "log_unwritable"});
      orders_.reply<BeginRecord>(written ? std::optional(id) : std::nullopt);
    });
  }

  void record_refusals(RecordRefusals order) {
    proxy_->with_log([order](audit::Writer& log) {
      const auto protocol = order.tcp ? config::Protocol::tcp : config::Protocol::udp;
      log.count_denials({.allowed = false, .reason = "firewall", .protocol = protocol, .host = "*"},
                        order.count);
    });
  }

  void record_files(RecordFiles given) {
    proxy_->with_log([order = std::move(given)](audit::Writer& log) {
      for (const audit::FileAccess& access : order.accesses) log.record_file(access);
    });
  }

  void update_record(UpdateRecord order) {
    proxy_->with_log([order](audit::Writer& log) {
      log.progress(order.id, {.bytes_up = order.bytes_up, .bytes_down = order.bytes_down});
    });
  }

  void end_record(EndRecord order) {
    proxy_->with_log([order](audit::Writer& log) {
      log.end(order.id, {.bytes_up = order.bytes_up,
                         .bytes_down = order.bytes_down,
                         .duration_us = order.duration_us});
    });
  }

  /// Requests that are still on their way need answers, so this thread goes on hearing them.
  void stop() {
    proxy_->close([this] {
      log_.reset();
      orders_.reply<Stop>();
    });
  }

  const ProxyContext& context_;
  const RunPlan& plan_;
  sys::ipc::Channel orders_;
  sys::ipc::Channel requests_;
  sys::Descriptor owners_;
  BrokerClient broker_{requests_};
  proxy::credentials::Vault* vault_ = nullptr;
  std::exception_ptr failure_;
  std::optional<audit::Writer> log_;
  std::optional<proxy::Proxy> proxy_;
};

}  // namespace

void run_proxy(const ProxyContext& context, ProxySockets sockets) {
  ProxyChild(context, std::move(sockets)).run();
}

}  // namespace devbox::runtime
