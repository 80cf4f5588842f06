#include "proxy/admission/permit.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"

namespace devbox::proxy {
namespace {

Failure denial(const RequestRecord& record, const config::Verdict& verdict) {
  std::string detail = explain(record.access(), verdict);
  if (verdict.reason == config::Reason::unreadable_operation && !record.operation_problem().empty())
    detail += fmt::format(" {}.", record.operation_problem());
  return {403, std::string(name(verdict.reason)), std::move(detail),
          remedy(record.access(), verdict), std::string(verdict.rule)};
}

Task<Decision> ask(const RequestRecord& record, Wakeup& wakeup) {
  Services& services = record.services();
  const auto answer = std::make_shared<Promise<Decision>>();
  services.setup.decide_unknown(
      record.access(), process_of(*record.client().owner),
      [answer, mailbox = services.loop.mailbox()](Decision decision) {
        mailbox([answer, decision = std::move(decision)] { answer->set(decision); });
      });
  const Decision* decision = co_await answer->get(wakeup, after(config::limits::silence_time));
  if (decision == nullptr) co_return Decision{};
  co_return *decision;
}

/// Asks about the record's line, and then about each other one of `lines` that `policy` does not
/// allow. Leaves the record at the line that was refused, if one was.
Task<Decision> ask_about_each(RequestRecord& record, std::span<const RequestLine> lines,
                              const config::NetworkPolicy& policy, Wakeup& wakeup) {
  const Decision first = co_await ask(record, wakeup);
  if (!first.allowed || lines.empty()) co_return first;
  const RequestLine& asked = worst_line(lines, record.access(), policy);
  for (const RequestLine& line : lines) {
    record.set_line(line.method, line.target);
    if (&line == &asked || policy.evaluate(record.access()).allowed) continue;
    const Decision decision = co_await ask(record, wakeup);
    if (!decision.allowed) co_return decision;
  }
  record.set_line(asked.method, asked.target);
  co_return first;
}

std::optional<Failure> refusal_before_policy(const RequestRecord& record) {
  const Services& services = record.services();
  if (services.open_requests > services.capacity) {
    return Failure{503, "too_many_requests",
                   fmt::format("more than {} requests are open at once", services.capacity)};
  }
  if (services.setup.vault == nullptr) return std::nullopt;
  return services.setup.vault->check_destination(record.destination());
}

}  // namespace

Allowed::Allowed(RequestRecord& record, std::span<const RequestLine> lines)
    : record_(&record), lines_(lines) {}

config::Verdict Allowed::evaluate() {
  policy_ = record_->services().setup.policy;
  if (!lines_.empty()) {
    const RequestLine& worst = worst_line(lines_, record_->access(), *policy_);
    record_->set_line(worst.method, worst.target);
  }
  return policy_->evaluate(record_->access());
}

Task<std::optional<Allowed>> Allowed::decide(RequestRecord& record,
                                             std::span<const RequestLine> lines, Wakeup& wakeup) {
  if (record.client().owner->peek() == nullptr) co_await record.await_process(wakeup);
  Allowed allowed(record, lines);
  const config::Verdict& verdict = allowed.verdict_ = allowed.evaluate();
  if (auto refusal = refusal_before_policy(record)) {
    record.fail(std::move(*refusal));
    co_return std::nullopt;
  }
  if (verdict.allowed) co_return allowed;

  Decision decision;
  if (verdict.reason == config::Reason::no_rule && record.services().setup.decide_unknown) {
    decision = co_await ask_about_each(record, lines, *allowed.policy_, wakeup);
  }
  if (decision.allowed) {
    allowed.approval_ = std::make_unique<Decision>(std::move(decision));
    co_return allowed;
  }
  Failure failure = denial(record, verdict);
  if (!decision.reason.empty()) failure.reason = decision.reason;
  if (!decision.detail.empty()) failure.detail = decision.detail;
  record.fail(std::move(failure));
  co_return std::nullopt;
}

Task<std::optional<Permit>> Permit::issue(Allowed allowed, Wakeup& wakeup) {
  RequestRecord& record = *allowed.record_;
  Services& services = record.services();
  if (auto refusal = services.refusals.check(record.destination().host.text(), Clock::now())) {
    record.fail(std::move(*refusal));
    co_return std::nullopt;
  }

  if (services.log.is_full()) {
    record.fail({503, "log_full", "this run's log has reached log.max_run_size",
                 "start a new run, or raise that limit in your config"});
    co_return std::nullopt;
  }

  audit::Attempt attempt = record.attempt();
  attempt.allowed = true;
  if (const Decision* approval = allowed.approval_.get()) {
    attempt.rule = approval->rule;
    attempt.reason = approval->reason;
    attempt.detail = approval->detail;
  } else {
    attempt.rule = allowed.verdict_.rule;
    attempt.reason = name(allowed.verdict_.reason);
  }
  // The writer keeps a line that it cannot write yet, so that too needs its end.
  record.id_ = services.log.write().begin(attempt);
  const auto batch = services.log.batch();
  const bool* written = co_await batch->get(wakeup, never);
  if (written == nullptr || !*written) {
    record.fail({503, "log_unwritable", "the request cannot be put on record, so it is not sent",
                 "free some space for devbox's state directory"});
  }
  Permit permit(std::move(allowed));
  if (record.failure() || !permit.still_valid()) co_return std::nullopt;
  co_return permit;
}

bool Permit::revalidate() {
  config::Verdict verdict = allowed_.evaluate();
  const bool approved = allowed_.approval_ && verdict.reason == config::Reason::no_rule;
  if (verdict.allowed || approved) {
    if (!address()) return true;
    verdict = evaluate(*address());
  }
  if (!verdict.allowed) record().fail(denial(record(), verdict));
  return verdict.allowed;
}

config::Verdict Permit::evaluate(const ResolvedAddress& resolved) const {
  return allowed_.policy_->evaluate_address(record().access(), resolved.address, resolved.own);
}

void Permit::refuse(const ResolvedAddress& resolved) {
  record().address_ = resolved;
  record().fail(denial(record(), evaluate(resolved)));
}

std::vector<VettedEndpoint> Permit::vet(std::span<const ResolvedAddress> addresses) {
  std::vector<VettedEndpoint> endpoints;
  if (!still_valid()) return endpoints;
  for (const ResolvedAddress& resolved : addresses) {
    if (evaluate(resolved).allowed) endpoints.push_back({resolved, destination().port});
  }
  if (endpoints.empty() && !addresses.empty()) refuse(addresses.back());
  return endpoints;
}

std::vector<VettedEndpoint> Permit::vet_via(const CompanyProxy& proxy,
                                            std::span<const ResolvedAddress> proxy_addresses,
                                            std::span<const ResolvedAddress> addresses) {
  std::vector<VettedEndpoint> endpoints;
  if (!still_valid()) return endpoints;
  for (const ResolvedAddress& resolved : addresses) {
    if (evaluate(resolved).allowed) continue;
    refuse(resolved);
    return endpoints;
  }
  for (const ResolvedAddress& resolved : proxy_addresses)
    endpoints.push_back({resolved, proxy.port});
  return endpoints;
}

bool Permit::reuse(const UpstreamConnection& upstream) {
  if (upstream.address && !evaluate(*upstream.address).allowed) return false;
  record().address_ = upstream.address;
  return true;
}

}  // namespace devbox::proxy
