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

constexpr std::size_t small_body_bytes = 256 << 10;
constexpr std::string_view exchanged_names = "client_secret,refresh_token";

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
  return reply.length && *reply.length <= small_body_bytes &&
         !reply.fields.find("Content-Disposition") &&
         std::ranges::any_of(std::array{"json", "xml", "urlencoded"}, is_it);
}

/// Whether it is a short request for a token, so that its body is worth a look for echoes.
bool is_small_exchange(const Head& head) {
  return head.has_body && head.length && *head.length <= small_body_bytes && !is_compressed(head) &&
         (is_path_of_login(head.target) || has_parameter(query_of(head.target), exchanged_names));
}

class ParameterSecrets final : public Filter {
 public:
  explicit ParameterSecrets(Request& request)
      : request_(request), vault_(*request.record.services().setup.vault) {
    // Before any filter puts a real value in.
    use_.sent = request.head.target;
    for (const Field field : request.head.fields)
      use_.sent += fmt::format("\n{}: {}", field.name, field.value);
  }

  Task<Next> before_send(const Permit& permit) override {
    const bool is_form = has_form(request_.head);
    if (is_form || is_small_exchange(request_.head)) {
      const bool whole = co_await body_.emplace(request_).read_whole(limits::signed_body_bytes);
      if (!whole) co_return Next::forward;
    }
    const std::string_view body = body_ ? body_->text() : "";
    use_.is_whole = body_ ? body.size() <= small_body_bytes
                          : !request_.head.has_body || request_.head.length == 0U;
    if (use_.is_whole) (use_.sent += '\n') += body;
    std::string form(is_form ? body : "");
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
    if (auto failure = vault_.bind_issued(use_, reply->body))
      co_return request_.record.fail(std::move(*failure));
    co_await reply_->pass_on();
  }

  void after_reply() override {
    if (use_.lost_token)
      request_.record.note("too_many_tokens", "a token in the reply was withheld");
  }

 private:
  void fill_in(std::string form, std::span<const Binding> bindings) {
    std::string& target = request_.head.target;
    std::string query(query_of(target));
    const auto has = [&](std::string_view names) {
      return has_parameter(query, names) || has_parameter(form, names);
    };
    use_.asks_for_token = is_path_of_login(target);
    use_.is_login = use_.asks_for_token || has("grant_type");
    // A key in a query goes with each call of its API, downloads and streams too, so not every
    // reply to one can wait.
    holds_any_ = use_.is_login || has(exchanged_names);
    if (const Binding* used = inject_parameters(query, bindings, &Binding::query)) {
      use_.stand_in = used->mark;
      use_.asks_for_token |= has_token(exchanged_names, used->query);
      target = fmt::format("{}?{}", path_of(target), query);
    }
    if (const Binding* used = inject_parameters(form, bindings, &Binding::form)) {
      use_.stand_in = used->mark;
      use_.in_form = holds_any_ = true;
      body_->replace(std::move(form));
    }
    if (use_.stand_in.empty()) return;
    reply_.emplace(request_, limits::signed_body_bytes,
                   std::bind_front(&ParameterSecrets::on_head, this));
  }

  /// Whether the reply is held.
  bool on_head(Head& reply) {
    if (auto failure = vault_.bind_issued(use_, reply.fields)) {
      request_.record.fail(std::move(*failure));
      return true;
    }
    return reply.status < 400 && (holds_any_ || is_small_document(reply));
  }

  Request& request_;
  Vault& vault_;
  std::optional<ReadAhead> body_;
  SecretUse use_;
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
