#include "proxy/filters/parameter_secrets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "config/policy/path_readings.hpp"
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

bool has_parameter(std::string_view form, std::string_view names) {
  while (!form.empty()) {
    if (has_token(names, form_decoded(take_parameter(form).name))) return true;
  }
  return false;
}

/// As in /oauth/token, /gettoken and /v1/auth/login/.
bool is_path_of_login(std::string_view target) {
  const auto readings = config::path_readings(path_of(target), config::Stars::literal);
  return !readings || std::ranges::any_of(*readings, [](const std::string& reading) {
    std::string path = sys::lowercase(reading);
    if (path.ends_with(".json")) path.resize(path.rfind('.'));
    path.resize(path.find_last_not_of('/') + 1);
    return std::ranges::any_of(sys::split("token login auth authenticate", ' '),
                               [&](std::string_view word) { return path.ends_with(word); });
  });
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
    if (auto failure = vault_.bind_issued(exchanged_, names_, reply->body))
      co_return request_.record.fail(std::move(*failure));
    co_await reply_->pass_on();
  }

 private:
  void fill_in(std::span<const Binding> bindings) {
    std::string& target = request_.head.target;
    std::string query(query_of(target));
    const auto has = [&](std::string_view names) {
      return has_parameter(query, names) || has_parameter(body_.text(), names);
    };
    if (has("grant_type") || is_path_of_login(target)) names_ = TokenNames::any;
    if (const Binding* used = inject_parameters(query, bindings, &Binding::query)) {
      // A key in a query goes with each call of its API, downloads and streams too, so not every
      // reply to one can wait.
      if (names_ == TokenNames::any || has("client_secret,refresh_token")) exchanged_ = used->mark;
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
  TokenNames names_ = TokenNames::standard;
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
