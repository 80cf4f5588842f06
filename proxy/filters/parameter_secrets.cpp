#include "proxy/filters/parameter_secrets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/filters/held_body.hpp"
#include "proxy/filters/held_reply.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;
namespace limits = config::limits;

bool has_form(const Head& head) {
  return head.has_body && !is_compressed(head) &&
         sys::lowercase(head.fields.find("Content-Type").value_or(""))
             .starts_with("application/x-www-form-urlencoded");
}

/// A key in a query goes with each call of its API, downloads and streams too, so not every reply
/// to one can wait.
bool asks_for_token(std::string_view query) {
  while (!query.empty()) {
    const std::string name = form_decoded(take_parameter(query).name);
    if (has_token("grant_type,client_secret,refresh_token", name)) return true;
  }
  return false;
}

class ParameterSecrets final : public Filter {
 public:
  explicit ParameterSecrets(Request& request)
      : request_(request), vault_(*request.record.services().setup.vault), body_(request) {}

  Task<Next> before_send(const Permit& permit) override {
    Head& head = request_.head;
    const bool reads_form = has_form(head);
    if (reads_form) {
      const bool whole = co_await body_.read(limits::signed_body_bytes);
      if (!whole) co_return Next::forward;
    }
    const std::vector<Binding> bindings = vault_.bindings(permit.destination());
    if (auto failure = check_form_pins(body_.text(), bindings)) {
      request_.record.fail(std::move(*failure));
    } else if (may_carry_secrets(permit.destination().protocol, head)) {
      fill_in(bindings);
    }
    if (reads_form) body_.pass_on();
    co_return Next::forward;
  }

  Task<> release_reply() override {
    Message* reply = reply_ ? reply_->take() : nullptr;
    if (reply == nullptr) co_return;
    if (auto failure = vault_.bind_issued(exchanged_, reply->body))
      co_return request_.record.fail(std::move(*failure));
    co_await reply_->pass_on();
  }

 private:
  void fill_in(std::span<const Binding> bindings) {
    std::string& target = request_.head.target;
    std::string query(query_of(target));
    if (const Binding* used = inject_parameters(query, bindings, &Binding::query)) {
      if (asks_for_token(query) || asks_for_token(body_.text())) exchanged_ = used->mark;
      target = fmt::format("{}?{}", path_of(target), query);
    }
    if (const Binding* used = inject_parameters(body_.text(), bindings, &Binding::form))
      exchanged_ = used->mark;
    if (!exchanged_.empty())
      reply_.emplace(request_, limits::signed_body_bytes,
                     [](Head& reply) { return reply.status < 400; });
  }

  Request& request_;
  Vault& vault_;
  HeldBody body_;
  std::string exchanged_;  ///< The stand-in of the secret that may get tokens in return.
  std::optional<HeldReply> reply_;
};

}  // namespace

std::unique_ptr<Filter> parameter_secrets_filter(Request& request) {
  const RequestRecord& record = request.record;
  if (record.client().internal) return nullptr;
  const auto bindings = record.services().setup.vault->bindings(record.destination());
  if (std::ranges::none_of(bindings, &Binding::is_parameter)) return nullptr;
  return std::make_unique<ParameterSecrets>(request);
}

}  // namespace devbox::proxy
