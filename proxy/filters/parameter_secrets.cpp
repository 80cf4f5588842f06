#include "proxy/filters/parameter_secrets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "config/policy/path_readings.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/filters/held_reply.hpp"
#include "proxy/forward/read_ahead.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;
namespace limits = config::limits;

constexpr std::size_t small_reply_bytes = 256 << 10;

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

/// Whether it is no download and no stream, and so can wait.
bool is_small_document(const Head& reply) {
  const std::string type = sys::lowercase(reply.fields.find("Content-Type").value_or(""));
  const auto is_it = [&](const char* word) { return type.find(word) != std::string::npos; };
  return reply.length && *reply.length <= small_reply_bytes &&
         !reply.fields.find("Content-Disposition") &&
         std::ranges::any_of(std::array{"json", "xml", "urlencoded"}, is_it);
}

class ParameterSecrets final : public Filter {
 public:
  explicit ParameterSecrets(Request& request)
      : request_(request), vault_(*request.record.services().setup.vault) {}

  Task<Next> before_send(const Permit& permit) override {
    if (has_form(request_.head)) {
      const bool whole = co_await body_.emplace(request_).read_whole(limits::signed_body_bytes);
      if (!whole) co_return Next::forward;
    }
    std::string form(body_ ? body_->text() : "");
    const std::vector<Binding> bindings = vault_.bindings(permit.destination());
    if (auto failure = check_form_pins(form, bindings)) {
      request_.record.fail(std::move(*failure));
    } else if (may_carry_secrets(permit.destination().protocol, request_.head)) {
      fill_in(std::move(form), bindings);
    }
    co_return Next::forward;
  }

  Task<> release_reply() override {
    Message* reply = reply_ ? reply_->take() : nullptr;
    if (reply == nullptr) co_return;
    if (auto failure = vault_.bind_issued(exchanged_, is_login_, reply->body))
      co_return request_.record.fail(std::move(*failure));
    co_await reply_->pass_on();
  }

 private:
  void fill_in(std::string form, std::span<const Binding> bindings) {
    std::string& target = request_.head.target;
    std::string query(query_of(target));
    const auto has = [&](std::string_view names) {
      return has_parameter(query, names) || has_parameter(form, names);
    };
    is_login_ = has("grant_type") || is_path_of_login(target);
    // A key in a query goes with each call of its API, downloads and streams too, so not every
    // reply to one can wait.
    holds_any_ = is_login_ || has("client_secret,refresh_token");
    if (const Binding* used = inject_parameters(query, bindings, &Binding::query)) {
      exchanged_ = used->mark;
      target = fmt::format("{}?{}", path_of(target), query);
    }
    if (const Binding* used = inject_parameters(form, bindings, &Binding::form)) {
      exchanged_ = used->mark;
      holds_any_ = true;
      body_->replace(std::move(form));
    }
    if (exchanged_.empty()) return;
    reply_.emplace(request_, limits::signed_body_bytes,
                   std::bind_front(&ParameterSecrets::on_head, this));
  }

  /// Whether the reply is held.
  bool on_head(Head& reply) {
    if (auto failure = vault_.bind_issued(exchanged_, is_login_, reply.fields)) {
      request_.record.fail(std::move(*failure));
      return true;
    }
    return reply.status < 400 && (holds_any_ || is_small_document(reply));
  }

  Request& request_;
  Vault& vault_;
  std::optional<ReadAhead> body_;
  std::string exchanged_;  ///< The stand-in of the secret that may get tokens in return.
  bool is_login_ = false;
  bool holds_any_ = false;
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
