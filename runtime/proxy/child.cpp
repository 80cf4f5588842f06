#include "runtime/proxy/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "runtime/log/directory.hpp"
#include "runtime/log/maintenance.hpp"
#include "runtime/proxy/broker_client.hpp"
#include "runtime/proxy/confinement.hpp"
#include "runtime/proxy/protocol.hpp"
#include "runtime/proxy/scrub.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

/// Gives up the user's streams, and devbox's ways to the helper, the guard and the sandbox.
void detach(ProxyDescriptors given, pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent || ::dup2(given.errors, STDERR_FILENO) < 0) ::_exit(1);
  ::prctl(PR_SET_NAME, "devbox-proxy");
  std::array kept{STDERR_FILENO, given.orders, given.requests, given.owners};
  std::ranges::sort(kept);
  int next = 0;
  for (const int fd : kept) {
    if (next < fd && ::close_range(next, fd - 1, 0) != 0) ::_exit(1);
    next = fd + 1;
  }
  ::closefrom(next);
  // So that no connection takes the place of a standard stream.
  if (::open("/dev/null", O_RDWR) < 0 || ::dup(STDIN_FILENO) < 0) ::_exit(1);
}

class ProxyChild {
 public:
  ProxyChild(const ProxyInheritance& inherited, ProxyDescriptors given)
      : inherited_(inherited),
        plan_(inherited.plan),
        orders_(sys::Descriptor(given.orders), SIZE_MAX),
        requests_(sys::Descriptor(given.requests), SIZE_MAX),
        owners_(given.owners) {}

  [[noreturn]] void run() {
    try {
      prepare();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    // This thread never waits for the proxy's, which may be waiting for devbox to be heard here.
    while (auto order = orders_.receive()) obey(*order);
    ::_exit(0);
  }

 private:
  void prepare() {
    const config::Locations& places = plan_.locations;
    log_.emplace(log_directory(places), inherited_.run, run_info(plan_));
    log_->set_capture(plan_.settings.log.capture_headers, plan_.settings.log.capture_body_bytes);
    confine_as_proxy(plan_.network.egress, {places.real_home, places.project, places.state});
    // Only now, since OpenSSL finds its settings through it.
    scrub_environment();
  }

  void obey(Received& in) {
    switch (read_enum(in, Order::stop)) {
      case Order::start: orders_.reply([&](FieldWriter&) { start(in); }); return;
      case Order::policy: return set_policy(in);
      case Order::flow: return record_flow(in);
      case Order::begin: return begin_record(in);
      case Order::end: return end_record(in);
      case Order::answer: return broker_.hear(in);
      case Order::stop: return stop();
    }
  }

  void start(Received& in) {
    if (failure_) std::rethrow_exception(failure_);
    proxy::Setup setup{.tcp_listener = std::move(in.descriptors.at(1)),
                       .dns_socket = std::move(in.descriptors.at(0)),
                       .policy = plan_.policy,
                       .log = &*log_,
                       .authority = inherited_.authority,
                       .roots = inherited_.roots,
                       .upstream = plan_.settings.network.upstream,
                       .owners = std::move(owners_)};
    if (!setup.dns_socket || (plan_.network.egress && !setup.tcp_listener))
      throw sys::Error("cannot start the proxy: too many open files", "raise the limit: ulimit -n");
    broker_.provide(setup, in.number() != 0);
    std::vector<MaskedValue> masked;
    while (in.has_more()) masked.push_back({std::string(in.text()), std::string(in.text())});
    setup.vault = inherited_.credentials.arm(masked, broker_.tracked_files(),
                                             std::bind_front(&BrokerClient::next_login, &broker_));
    proxy_.emplace(std::move(setup));
  }

  void set_policy(FieldReader& in) {
    proxy_->set_policy(std::make_shared<const config::NetworkPolicy>(read_rules(in)),
                       [this] { orders_.reply([](FieldWriter&) {}); });
  }

  void record_flow(FieldReader& in) {
    const proxy::Flow flow = read_flow(in);
    const bool passed = in.number() != 0;
    proxy_->record_flow(flow, passed, read_process(in));
  }

  void begin_record(Received& order) {
    proxy_->with_log([this, in = std::make_shared<Received>(std::move(order))](audit::Writer& log) {
      audit::Attempt attempt{.allowed = in->number() != 0,
                             .rule = in->text(),
                             .reason = in->text(),
                             .detail = in->text(),
                             .protocol = config::Protocol::tcp,
                             .host = in->text(),
                             .port = read_port(*in)};
      const auto process = read_process(*in);
      if (process) attempt.process = &*process;
      if (!attempt.allowed) log.whole(attempt, {});
      const auto id = attempt.allowed ? log.begin(attempt) : 0;
      const bool written = log.flush();
      if (!written && attempt.allowed) log.end(id, {.refused = true, .reason = "log_unwritable"});
      orders_.reply([&](FieldWriter& out) { out.number(written).number(id); });
    });
  }

  void end_record(FieldReader& in) {
    const audit::Writer::Id id = in.number();
    const audit::Outcome outcome{
        .bytes_up = in.number(), .bytes_down = in.number(), .duration_us = in.number()};
    proxy_->with_log([id, outcome](audit::Writer& log) { log.end(id, outcome); });
  }

  /// Requests that are still on their way need answers, so this thread goes on hearing them.
  void stop() {
    proxy_->close([this] {
      log_.reset();
      orders_.reply([](FieldWriter&) {});
    });
  }

  const ProxyInheritance& inherited_;
  const RunPlan& plan_;
  Link orders_;
  Link requests_;
  sys::Descriptor owners_;
  BrokerClient broker_{requests_};
  std::exception_ptr failure_;
  std::optional<audit::Writer> log_;
  std::optional<proxy::Proxy> proxy_;
};

}  // namespace

void run_proxy(const ProxyInheritance& inherited, ProxyDescriptors given, pid_t parent) noexcept {
  detach(given, parent);
  ProxyChild(inherited, given).run();
}

}  // namespace devbox::runtime
