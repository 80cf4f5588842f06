#include "proxy/filters/token_refresh.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/credentials/login/documents.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/filters/internal_request.hpp"
#include "proxy/forward/exchange.hpp"
#include "proxy/forward/read_ahead.hpp"
#include "sys/error.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;
namespace limits = config::limits;

Message json_reply(int status, std::string body) {
  Message reply{{.status = status, .phrase = status == 200 ? "OK" : "Bad Request"},
                std::move(body)};
  reply.head.fields.add("Content-Type", "application/json");
  reply.head.fields.add("Cache-Control", "no-store");
  return reply;
}

Task<bool> take(LoginLock& locks, Clock::duration timeout, Wakeup& wakeup) {
  const Deadline deadline = after(timeout);
  // A directory gives no notice of its removal short of an inotify watch, and this is rare.
  while (!locks.try_take()) {
    if (Clock::now() > deadline || wakeup.loop().stopping()) co_return false;
    co_await wakeup.until(after(std::chrono::milliseconds(50)));
  }
  co_return true;
}

/// Which of the hosts of `login` is pinned to which other credential, if any is.
std::optional<std::string> pinned_elsewhere(Vault& vault, const StoredLogin& login) {
  for (const config::Rule& rule : login.settings().hosts) {
    for (const Binding& other : vault.bindings({config::Protocol::https, rule.host, 443})) {
      if (other.pin && other.mark != login.mark())
        return fmt::format("{} is pinned to {}", rule.host.text(), other.name);
    }
  }
  return std::nullopt;
}

/// One refresh or first login.
class TokenRequest {
 public:
  TokenRequest(Client client, const Destination& destination, StoredLogin& login,
               const Head& request, std::string body)
      : client_(std::move(client)),
        vault_(*client_.services.setup.vault),
        login_(login),
        grant_(Grant::parse(body)),
        request_{{.method = "POST", .authority = destination.authority()}, std::move(body)} {
    client_.connection = {destination};
    client_.internal = true;
    request_.head.target = request.target.substr(0, request.target.find('?'));
    request_.head.has_body = true;
    request_.head.fields.add("Content-Type", grant_.content_type());
    request_.head.fields.add("Accept", "application/json");
    request_.head.fields.add("User-Agent", request.fields.find("User-Agent").value_or("devbox"));
  }

  static Task<> run(std::shared_ptr<TokenRequest> self) {
    Result<Message> result;
    try {
      result = co_await self->redeem();
    } catch (const sys::Error& error) {
      result = Failure{503, "login_unwritable", error.what(), "log in outside devbox"};
    }
    self->answer.set(std::move(result));
  }

  bool is_refresh() const {
    return grant_.type == "refresh_token" &&
           grant_.refresh_token.find(login_.mark()) != std::string::npos;
  }

  Promise<Result<Message>> answer;

 private:
  Task<Result<Message>> redeem() {
    if (auto failure = refusal()) co_return std::move(*failure);
    login_.store().check_writable();
    Wakeup wakeup(client_.services.loop);
    LoginLock locks(login_.store(), LoginStore::Lock::refresh);
    const bool locked = co_await take(locks, limits::login_lock_time, wakeup);
    if (!locked)
      co_return Failure{503, "login_busy", "another program is refreshing " + login_.name()};
    if (auto failure = refusal()) co_return std::move(*failure);

    Tokens before{.client = grant_.client_id};
    if (is_refresh()) {
      before = login_.tokens();
      if (before.refresh.empty()) co_return json_reply(400, R"({"error":"invalid_grant"})");
      if (is_newer(before)) co_return reply_with(before, "");
      request_.body = grant_.refresh_body(login_.settings(), before);
    }
    request_.head.length = request_.body.size();

    const std::shared_ptr<void> unfinished = client_.services.token_requests;
    // A spent refresh token is lost with its reply, so other traffic must not crowd that out.
    const auto collected = std::make_shared<CollectedReply>(limits::token_message_bytes);
    const std::function<void()> renew = [&locks] { locks.renew(); };
    co_await send_internal_request(client_, request_, collected, limits::token_reply_time, renew);
    if (!collected->whole)
      co_return Failure{502, "origin_closed", "the token endpoint gave no whole reply"};
    Message* reply = &collected->message;
    const auto tokens = tokens_in_reply(reply->body, before);
    if (!tokens) co_return rejection(std::move(*reply), before);
    co_await save(*tokens, wakeup);
    co_return reply_with(*tokens, reply->body);
  }

  /// A login of the sandbox's choice is a way around the pins, and would put the host's agent on a
  /// stranger's account. So one is taken only while the user has nothing else.
  std::optional<Failure> refusal() {
    if (is_refresh()) return std::nullopt;
    const config::Login& settings = login_.settings();
    const auto refuse = [](std::string detail, std::string remedy) {
      return Failure{403, "foreign_credential", std::move(detail), std::move(remedy)};
    };
    const Tokens& tokens = login_.tokens();
    const bool in_use = !tokens.access.empty() && tokens.access != login_.replaceable;
    if (!settings.adopt || grant_.type != "authorization_code" || in_use) {
      return refuse(fmt::format("the request is for tokens other than those of {}", login_.name()),
                    "to change accounts, log in outside devbox and start again");
    }
    if (const auto pin = pinned_elsewhere(vault_, login_))
      return refuse(*pin, "log in outside devbox, or start it without that key");
    return vault_.watchlist().check(request_.body);
  }

  /// Whether somebody else has refreshed since the sandbox got its stand-ins.
  bool is_newer(const Tokens& tokens) const {
    constexpr std::int64_t margin = 60'000;
    return login_.stand_ins_for(tokens).refresh != grant_.refresh_token &&
           (!tokens.expires || *tokens.expires > now_in_milliseconds() + margin);
  }

  Task<> save(const Tokens& tokens, Wakeup& wakeup) {
    LoginLock locks(login_.store(), LoginStore::Lock::write);
    try {
      co_await take(locks, std::chrono::seconds(3), wakeup);
    } catch (const sys::Error&) {  // NOLINT(bugprone-empty-catch)
      // To lose the tokens is worse than to write without the lock.
    }
    login_.save(tokens, !is_refresh());
  }

  Result<Message> scrubbed(Message reply) {
    auto result = vault_.watchlist().treat(reply.body, Treatment::scrub);
    if (auto* failure = std::get_if<Failure>(&result)) return std::move(*failure);
    return reply;
  }

  Result<Message> reply_with(const Tokens& tokens, std::string_view origin_reply) {
    return scrubbed(json_reply(200, reply_with_tokens(origin_reply, login_.stand_ins_for(tokens))));
  }

  Result<Message> rejection(Message reply, const Tokens& before) {
    // It may hold tokens in a form that devbox does not know.
    if (reply.head.status < 400)
      return Failure{502, "origin_protocol", "the reply has no access token"};
    if (is_refresh() && voids_refresh_token(reply.body)) {
      // An agent that takes no locks may have been quicker.
      const Tokens& now = login_.tokens();
      if (!now.access.empty() && now.refresh != before.refresh) return reply_with(now, "");
      login_.replaceable = before.access;
    }
    return scrubbed(json_reply(reply.head.status, std::move(reply.body)));
  }

  Client client_;
  Vault& vault_;
  StoredLogin& login_;
  Grant grant_;
  Message request_;
};

class TokenRefresh final : public Filter {
 public:
  TokenRefresh(Request& request, StoredLogin& login) : request_(request), login_(login) {}

  std::optional<std::size_t> body_limit() override { return limits::token_message_bytes; }

  Task<Next> before_send(const Permit& permit) override {
    if (is_for_another_service(permit)) co_return Next::forward;
    RequestRecord& record = permit.record();
    const auto token_request =
        std::make_shared<TokenRequest>(record.client(), permit.destination(), login_, request_.head,
                                       std::string(request_.body->text()));
    permit.services().loop.spawn(TokenRequest::run(token_request));
    const Result<Message>* result = co_await token_request->answer.get(request_.wakeup, never);
    if (result == nullptr) {
      record.fail(client_closed());
    } else if (const auto* failure = std::get_if<Failure>(result)) {
      record.fail(*failure);
    } else {
      answer_with(std::get<Message>(*result));
      co_await drain(*request_.downstream, request_.wakeup);
    }
    co_return Next::answered;
  }

 private:
  /// Such as a service account's request to Google, while the agent has no credential to guard.
  bool is_for_another_service(const Permit& permit) const {
    const Grant grant = Grant::parse(request_.body->text());
    return !login_.known() && grant.type != "authorization_code" &&
           grant.refresh_token.find(login_.mark()) == std::string::npos &&
           !pinned_elsewhere(*permit.services().setup.vault, login_);
  }

  void answer_with(Message reply) {
    reply.head.length = reply.body.size();
    reply.head.has_body = !reply.body.empty();
    request_.record.traffic().status = reply.head.status;
    request_.record.note("login", "devbox answered this itself, for " + login_.name());
    HttpStream& downstream = *request_.downstream;
    downstream.send({.kind = Part::head, .message = &reply.head});
    if (reply.head.has_body) downstream.send({.kind = Part::data, .bytes = reply.body});
    downstream.send({.kind = Part::end});
  }

  Request& request_;
  StoredLogin& login_;
};

}  // namespace

std::unique_ptr<Filter> token_refresh_filter(Request& request) {
  if (request.record.client().internal) return nullptr;
  Vault& vault = *request.record.services().setup.vault;
  StoredLogin* login = vault.login_for_token_request(request.record.destination(), request.head);
  if (login == nullptr) return nullptr;
  return std::make_unique<TokenRefresh>(request, *login);
}

}  // namespace devbox::proxy
