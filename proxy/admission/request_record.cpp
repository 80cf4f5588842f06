#include "proxy/admission/request_record.hpp"

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"

namespace devbox::proxy {

RequestRecord::RequestRecord(Client& client, std::optional<Destination> destination)
    : client_(client), destination_(std::move(destination)) {
  ++services().open_requests;
  services().log.track(*this);
}

RequestRecord::~RequestRecord() {
  --services().open_requests;
  const std::string address_text = address_ ? address_->address.text() : "";
  const auto time = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start_);
  audit::Outcome outcome{.reason = noted_reason_,
                         .detail = noted_detail_,
                         .address = address_text,
                         .status = traffic_.status,
                         .bytes_up = traffic_.bytes_up,
                         .bytes_down = traffic_.bytes_down,
                         .duration_us = static_cast<std::uint64_t>(time.count()),
                         .head_bytes_up = traffic_.head_bytes_up};
  if (id_) {
    if (operation_is_late_) outcome.operation = operation_;
    if (failure_) {
      outcome.refused = failure_->is_refusal();
      outcome.rule = failure_->rule;
      outcome.reason = failure_->reason;
      outcome.detail = failure_->detail;
      // A 503 is devbox's own trouble.
      if (outcome.refused && failure_->status != 503) {
        services().refusals.note(destination_->host.text(), *failure_, Clock::now());
      }
    }
    services().log.write().end(*id_, outcome);
  } else if (failure_) {
    audit::Attempt refused = attempt();
    refused.rule = failure_->rule;
    refused.reason = failure_->reason;
    refused.detail = failure_->detail;
    // A note would take the place of the cause.
    outcome.reason = outcome.detail = {};
    services().log.write().whole(refused, outcome);
  }
}

void RequestRecord::log_progress() {
  const std::uint64_t bytes = traffic_.head_bytes_up + traffic_.bytes_up + traffic_.bytes_down;
  if (!id_ || std::exchange(logged_bytes_, bytes) == bytes) return;
  services().log.write().progress(*id_, {.address = address_ ? address_->address.text() : "",
                                         .status = traffic_.status,
                                         .bytes_up = traffic_.bytes_up,
                                         .bytes_down = traffic_.bytes_down,
                                         .head_bytes_up = traffic_.head_bytes_up});
}

config::Access RequestRecord::access() const {
  return {destination_->protocol,
          destination_->host,
          destination_->port,
          method_,
          target_,
          {read_apis_.empty() ? std::string_view() : operation_, read_apis_}};
}

audit::Attempt RequestRecord::attempt() const {
  return {.allowed = false,
          .protocol = destination_ ? destination_->protocol : config::Protocol::http,
          .method = method_,
          .host = destination_ ? destination_->host.text() : std::string_view(),
          .port = destination_ ? destination_->port : std::uint16_t{},
          .target = target_,
          .process = process_of(*client_.owner),
          .operation = operation_};
}

void RequestRecord::set_line(std::string_view method, std::string_view target) {
  method_ = method;
  target_ = target;
}

void RequestRecord::set_operation(std::string operation) {
  operation_ = std::move(operation);
  operation_is_late_ = id_.has_value();
  read_apis_ = {};
}

void RequestRecord::set_operations(config::Operations operations, std::string problem) {
  if (!operations.words.empty()) set_operation(std::string(operations.words));
  read_apis_ = operations.read;
  operation_problem_ = std::move(problem);
}

void RequestRecord::fail(Failure failure) {
  if (failure_) return;
  failure_ = std::move(failure);
  // The client is told the detail, which may quote an origin that echoes a credential.
  if (auto* vault = services().setup.vault) vault->watchlist().censor(failure_->detail);
}

void RequestRecord::note(std::string_view reason, std::string detail) {
  noted_reason_ = reason;
  noted_detail_ = std::move(detail);
}

Task<> RequestRecord::await_process(Wakeup& wakeup) {
  co_await client_.owner->get(wakeup, after(config::limits::resolve_time));
}

}  // namespace devbox::proxy
