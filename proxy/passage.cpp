#include "proxy/passage.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/credentials/vault.hpp"

namespace devbox::proxy {

Passage::Passage(Client& client, std::optional<Destination> destination, std::string_view method,
                 std::string_view target)
    : client_(client),
      destination_(std::move(destination)),
      method_(method),
      target_(target),
      policy_(client.services.setup.policy) {
  ++services().passages;
}

Passage::~Passage() {
  --services().passages;
  const std::string address_text = address ? address->address.text() : "";
  const auto time = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start_);
  audit::Outcome outcome{.reason = noted_reason_,
                         .detail = noted_detail_,
                         .address = address_text,
                         .status = status,
                         .bytes_up = bytes_up,
                         .bytes_down = bytes_down,
                         .duration_us = static_cast<std::uint64_t>(time.count())};
  if (record_) {
    if (failure_) {
      outcome.refused = failure_->is_refusal();
      outcome.rule = failure_->rule;
      outcome.reason = failure_->reason;
      outcome.detail = failure_->detail;
      // A 503 is devbox's own trouble.
      if (outcome.refused && failure_->status != 503) {
        services().brake.note(destination_->host.text(), *failure_, Clock::now());
      }
    }
    services().journal.write().end(*record_, outcome);
  } else if (failure_) {
    audit::Attempt refused = attempt();
    refused.rule = failure_->rule;
    refused.reason = failure_->reason;
    refused.detail = failure_->detail;
    services().journal.write().whole(refused, outcome);
  }
}

config::Access Passage::access() const {
  return {destination_->protocol, destination_->host, destination_->port, method_, target_};
}

audit::Attempt Passage::attempt() const {
  return {.allowed = false,
          .protocol = destination_ ? destination_->protocol : config::Protocol::http,
          .method = method_,
          .host = destination_ ? destination_->host.text() : std::string_view(),
          .port = destination_ ? destination_->port : std::uint16_t{},
          .target = target_,
          .process = process_of(*client_.owner)};
}

Failure Passage::denial(const config::Verdict& verdict) const {
  return {403, std::string(name(verdict.reason)), explain(access(), verdict),
          remedy(access(), verdict), std::string(verdict.rule)};
}

void Passage::fail(Failure failure) {
  if (failure_) return;
  failure_ = std::move(failure);
  // The client is told the detail, which may quote an origin that echoes a credential.
  if (auto* vault = services().setup.vault) vault->watchlist().censor(failure_->detail);
}

void Passage::note(std::string_view reason, std::string detail) {
  noted_reason_ = reason;
  noted_detail_ = std::move(detail);
}

Task<> Passage::refuse(Failure failure, Wakeup& wakeup) {
  fail(std::move(failure));
  co_await client_.owner->get(wakeup, after(config::limits::resolve_time));
}

Task<Ruling> Passage::ask(Wakeup& wakeup) {
  const auto answer = std::make_shared<Promise<Ruling>>();
  services().setup.rule_on_unknown(
      access(), attempt().process, [answer, mailbox = services().loop.mailbox()](Ruling ruling) {
        mailbox([answer, ruling = std::move(ruling)] { answer->set(ruling); });
      });
  const Ruling* ruling = co_await answer->get(wakeup, after(config::limits::silence_time));
  if (ruling == nullptr) co_return Ruling{};
  co_return *ruling;
}

Task<Ruling> Passage::ask_about_each(std::span<const Override> others, Wakeup& wakeup) {
  const Ruling first = co_await ask(wakeup);
  if (!first.allowed) co_return first;
  const Override own{method_, target_};
  for (const Override& other : others) {
    method_ = other.method;
    target_ = other.target;
    const Ruling ruling = co_await ask(wakeup);
    if (!ruling.allowed) co_return ruling;
  }
  method_ = own.method;
  target_ = own.target;
  co_return first;
}

Task<bool> Passage::admit(Wakeup& wakeup, std::span<const Override> others) {
  if (client_.owner->peek() == nullptr) {
    co_await client_.owner->get(wakeup, after(config::limits::resolve_time));
  }
  if (services().passages > services().capacity) {
    fail({503, "too_many_requests",
          fmt::format("more than {} requests are open at once", services().capacity)});
    co_return false;
  }
  const config::Verdict verdict = policy_->judge(access());
  if (auto* vault = services().setup.vault) {
    if (auto refusal = vault->check_destination(*destination_)) fail(std::move(*refusal));
    if (failure_) co_return false;
  }
  Ruling ruling;
  if (verdict.reason == config::Reason::no_rule && services().setup.rule_on_unknown) {
    ruling = co_await ask_about_each(others, wakeup);
    admitted_as_unknown_ = ruling.allowed;
  }
  if (!verdict.allowed && !ruling.allowed) {
    fail(denial(verdict));
    if (!ruling.reason.empty()) failure_->reason = ruling.reason;
    if (!ruling.detail.empty()) failure_->detail = ruling.detail;
    co_return false;
  }

  if (auto refusal = services().brake.check(destination_->host.text(), Clock::now())) {
    fail(std::move(*refusal));
    co_return false;
  }

  audit::Attempt allowed = attempt();
  allowed.allowed = true;
  allowed.rule = ruling.allowed ? ruling.rule : verdict.rule;
  allowed.reason = ruling.allowed ? ruling.reason : name(verdict.reason);
  allowed.detail = ruling.detail;
  // The writer keeps a line that it cannot write yet, so that too needs its end.
  record_ = services().journal.write().begin(allowed);
  const auto batch = services().journal.batch();
  const bool* written = co_await batch->get(wakeup, never);
  if (written != nullptr && *written) co_return still_admitted();
  fail({503, "log_unwritable", "the request cannot be put on record, so it is not sent",
        "free some space for devbox's state directory"});
  co_return false;
}

std::optional<Failure> Passage::vet(const Located& located) const {
  const config::Verdict verdict = policy_->judge_address(access(), located.address, located.own);
  if (verdict.allowed) return std::nullopt;
  return denial(verdict);
}

bool Passage::still_admitted() {
  if (policy_ == services().setup.policy) return true;
  policy_ = services().setup.policy;
  const config::Verdict verdict = policy_->judge(access());
  std::optional<Failure> refusal;
  if (!verdict.allowed && !(admitted_as_unknown_ && verdict.reason == config::Reason::no_rule)) {
    refusal = denial(verdict);
  } else if (address) {
    refusal = vet(*address);
  }
  if (refusal) fail(*refusal);
  return !refusal;
}

}  // namespace devbox::proxy
