#include "proxy/credentials/vault/vault.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

/// A rule without a port stands for every port, but for a tunnel only for those of the web: ssh to
/// a host that takes a token is another matter.
bool covers(const config::Rule& rule, const Destination& destination) {
  const bool web = destination.protocol != config::Protocol::tcp || destination.port == 443 ||
                   destination.port == 80;
  return rule.covers(destination.host) && (rule.port ? *rule.port == destination.port : web);
}

bool covers(const std::vector<config::Rule>& rules, const Destination& destination) {
  return std::any_of(rules.begin(), rules.end(),
                     [&](const config::Rule& rule) { return covers(rule, destination); });
}

void append(std::vector<config::Rule>& rules, const std::vector<config::Rule>& more) {
  rules.insert(rules.end(), more.begin(), more.end());
}

TokenSearch search_for(const config::Secret& secret, bool is_login) {
  return {is_login, config::limits::exchanged_tokens + 1,
          [&secret](const config::Authority& server) {
            return covers(secret.hosts,
                          {config::Protocol::https, server.host, server.port.value_or(443)});
          }};
}

/// What the sandbox has sent is no secret from it, and with a stand-in could pass for the user's.
void drop_echoes(std::vector<IssuedToken>& tokens, const std::string& sent) {
  const std::string decoded = form_decoded(sent);
  const std::string readings = sys::lowercase(
      fmt::format("{}\n{}\n{}\n{}", sent, decoded, percent_decoded(sent),
                  unescape(Reading::of(decoded, {0, decoded.size()}), Escapes::json).text));
  std::erase_if(tokens, [&](const IssuedToken& token) {
    const std::string value = sys::lowercase(token.value);
    return ::memmem(readings.data(), readings.size(), value.data(), value.size()) != nullptr;
  });
}

/// Keeps the length of `text`.
void overwrite_all(std::string& text, std::string_view value, std::string stand_in) {
  stand_in.resize(value.size(), 'X');
  char* const end = text.data() + text.size();
  for (char* at = text.data();
       (at = static_cast<char*>(::memmem(at, end - at, value.data(), value.size()))) != nullptr;) {
    at = std::ranges::copy(stand_in, at).out;
  }
}

Failure too_many_tokens() {
  return {403, "too_many_tokens",
          fmt::format("one reply, or all logins of a run, may bring {} tokens",
                      config::limits::exchanged_tokens),
          "Use each token until it expires, or start a new run"};
}

bool is_managed(const StoredLogin& login) { return login.known() || login.settings().adopt; }

}  // namespace

Vault::Vault(std::string seed, std::vector<config::Rule> model_hosts,
             const std::vector<config::Secret>& declared)
    : stand_ins_(std::move(seed)), model_hosts_(std::move(model_hosts)) {
  for (const config::Secret& secret : declared) {
    if (!secret.pin) append(unpinned_hosts_, secret.hosts);
    if (secret.pin && covers_model_host(secret.hosts)) append(agent_hosts_, secret.hosts);
  }
}

bool Vault::covers_model_host(const std::vector<config::Rule>& hosts) const {
  return std::ranges::any_of(hosts, [&](const config::Rule& rule) {
    return is_model_host({config::Protocol::https, rule.host, 443});
  });
}

// A profile allows all of its providers, and each takes uploads from any account.
bool Vault::is_closed(const Destination& destination) const {
  if (!covers(agent_hosts_, destination) || covers(unpinned_hosts_, destination)) return false;
  const auto pins_key = [&](const Bound& bound) {
    return bound.secret.pin && covers_model_host(bound.secret.hosts);
  };
  const auto pins_login = [](const StoredLogin& login) {
    return login.settings().pin && login.known();
  };
  return std::ranges::any_of(secrets_, pins_key) || std::ranges::any_of(logins_, pins_login);
}

std::string Vault::bind(const config::Secret& secret, std::string value) {
  std::string stand_in = stand_ins_.for_value(value);
  watchlist_.add(secret.name, value, stand_in);
  // A gateway that the user has added to the hosts of an agent's key is its API as well.
  if (covers_model_host(secret.hosts)) append(model_hosts_, secret.hosts);
  secrets_.push_back({secret, std::move(value), stand_in});
  return stand_in;
}

aws::Credentials Vault::bind_signing(const config::Secret& secret, aws::Credentials real) {
  aws::Credentials stand_ins{stand_ins_.for_value(real.key_id), stand_ins_.for_value(real.secret),
                             stand_ins_.for_value(real.session_token)};
  // The id is a name, which replies show and honest requests repeat.
  watchlist_.add(secret.name, real.secret, stand_ins.secret);
  watchlist_.add("the session token of " + secret.name, real.session_token,
                 stand_ins.session_token);
  secrets_.push_back(
      {secret, {}, stand_ins.key_id, aws::Key{std::move(real), secret.aws_services}});
  return stand_ins;
}

StoredLogin& Vault::add_login(const config::Login& login, LoginStore& store) {
  StoredLogin& added = logins_.emplace_back(login, store, stand_ins_, watchlist_);
  added.tokens();
  if (login.pin) append(agent_hosts_, login.hosts);
  return added;
}

const Vault::Bound& Vault::parent_of(const SecretUse& use) const {
  return *std::ranges::find(secrets_, use.stand_in, &Bound::stand_in);
}

std::optional<Failure> Vault::bind_issued(SecretUse& use, std::string& reply) {
  TokenSearch search = search_for(parent_of(use).secret, use.is_login);
  // A key in a query goes with each call of its API, whose data may have any name and look.
  search.standard_only = !use.is_login && !use.in_form;
  return replace(use, issued_tokens(reply, search),
                 use.is_login ? issued_.logins : issued_.other_bodies, reply);
}

std::optional<Failure> Vault::bind_issued(SecretUse& use, Fields& reply) {
  const config::Secret& parent = parent_of(use).secret;
  const TokenSearch search = search_for(parent, use.is_login);
  std::size_t& spent = use.is_login ? issued_.logins : issued_.other_heads;
  Fields edited;
  for (const Field field : reply) {
    // The pin takes the cookies away, so they need not use up the run's tokens.
    if (parent.pin && sys::equals_ignoring_case(field.name, "Set-Cookie")) continue;
    std::string value(field.value);
    const bool lost_before = std::exchange(use.lost_token, false);
    auto failure = replace(use, issued_tokens({field.name, value}, search), spent, value);
    if (failure && use.is_login) return failure;
    // Without the field, the client keeps the last value that works.
    if (!failure && !use.lost_token) edited.add(field.name, value);
    use.lost_token |= lost_before || failure.has_value();
  }
  reply = std::move(edited);
  return std::nullopt;
}

// It works as the usual credential, and under the name that it came with.
void Vault::bind_token(const config::Secret& parent, const IssuedToken& token, bool passes_pin) {
  config::Secret usual{.name = parent.name, .hosts = parent.hosts, .pin = parent.pin};
  Bound named{usual, token.value};
  if (token.refreshes()) usual.form = "refresh_token";
  named.stand_in = bind(usual, token.value);
  named.passes_pin = secrets_.back().passes_pin = passes_pin;
  if (token.name.empty()) return;
  switch (token.place) {
    case IssuedToken::Place::parameter:
      named.secret.query = named.secret.form = token.name;
      // A name such as "id" has other uses.
      named.secret.pin = false;
      break;
    case IssuedToken::Place::header: named.secret.header = token.name; break;
    case IssuedToken::Place::cookie: named.cookie = token.name; break;
  }
  secrets_.push_back(std::move(named));
}

std::optional<Failure> Vault::replace(SecretUse& use, std::vector<IssuedToken> tokens,
                                      std::size_t& spent, std::string& text) {
  namespace limits = config::limits;
  if (tokens.empty()) return std::nullopt;
  // The search has stopped short, so more may follow.
  if (tokens.size() > limits::exchanged_tokens) return too_many_tokens();
  drop_echoes(tokens, use.sent);
  const Bound& parent = parent_of(use);
  // An access token may go into a form too, but is not given for exchange.
  const bool is_exchange = use.asks_for_token || (use.in_form && !parent.secret.form.empty());
  const bool passes_pin = parent.passes_pin && is_exchange && use.is_whole;
  // A known token never comes to pass the pin: the sandbox could have it echoed by its stand-in.
  const auto is_new = [&](const IssuedToken& token) {
    const auto is_it = [&](const Bound& bound) { return bound.value == token.value; };
    return std::ranges::none_of(secrets_, is_it);
  };
  const auto is_unfit = [](const IssuedToken& token) {
    return token.value.size() > limits::secret_bytes || sys::printable(token.value) != token.value;
  };
  if (std::ranges::any_of(tokens, is_unfit))
    return bad_response("it holds a token that is too long, or is not one line of text");
  if (use.is_login && spent + std::ranges::count_if(tokens, is_new) > limits::exchanged_tokens)
    return too_many_tokens();
  // Scrubbing keeps a text's length, and so would pad the stand-in of a token with escapes.
  std::string edited;
  std::vector<IssuedToken> lost;
  const char* copied = text.data();
  for (const IssuedToken& token : tokens) {
    edited.append(copied, token.written.begin()) += stand_ins_.for_value(token.value);
    copied = token.written.end();
    if (!is_new(token)) continue;
    if (spent == limits::exchanged_tokens) {
      lost.push_back(token);
    } else {
      ++spent;
      bind_token(parent.secret, token, passes_pin);
    }
  }
  edited.append(text, copied - text.data());
  // These are on no watchlist, which finds the copies of the others.
  for (const IssuedToken& token : lost) {
    for (const std::string_view copy : {token.written, std::string_view(token.value)})
      overwrite_all(edited, copy, stand_ins_.for_value(token.value));
    use.lost_token = true;
  }
  text = std::move(edited);
  return std::nullopt;
}

bool Vault::goes_beyond_headers() const {
  return std::ranges::any_of(
      secrets_, [](const Bound& bound) { return bound.key || bound.secret.is_parameter(); });
}

bool Vault::idle() const {
  return secrets_.empty() && watchlist_.empty() && registries_.empty() &&
         std::none_of(logins_.begin(), logins_.end(), is_managed);
}

std::vector<Binding> Vault::bindings(const Destination& destination) {
  std::vector<Binding> found;
  for (const auto& [secret, value, stand_in, key, cookie, passes_pin] : secrets_) {
    if (!covers(secret.hosts, destination)) continue;
    found.push_back({secret.name, secret.header, stand_in, value, secret.pin, secret.query,
                     secret.form, key ? &*key : nullptr, cookie, passes_pin});
  }
  for (StoredLogin& login : logins_) {
    const config::Login& settings = login.settings();
    if (!is_managed(login) || !covers(settings.hosts, destination)) continue;
    const std::string& access = login.tokens().access;
    if (!login.known()) continue;
    found.push_back({login.name(), settings.header, login.mark(), access, settings.pin});
  }
  if (found.empty() && is_closed(destination)) {
    if (unissued_mark_.empty()) unissued_mark_ = stand_ins_.mark("no login");
    found.push_back(
        {"those that the agent started with", "Authorization", unissued_mark_, {}, true});
  }
  return found;
}

bool Vault::is_model_host(const Destination& destination) const {
  return covers(model_hosts_, destination);
}

StoredLogin* Vault::login_for_token_request(const Destination& destination, const Head& request) {
  if (destination.protocol != config::Protocol::https || request.method != "POST") return nullptr;
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  for (StoredLogin& login : logins_) {
    for (const config::Rule& url : login.settings().token_urls) {
      if (is_managed(login) && url.path == path && covers(url, destination)) return &login;
    }
  }
  return nullptr;
}

std::optional<Failure> Vault::check_destination(const Destination& destination) {
  if (auto failure = watchlist_.check_name(destination.host.text())) return failure;
  if (destination.protocol != config::Protocol::tcp) return std::nullopt;
  for (const Binding& binding : bindings(destination)) {
    if (!binding.pin) continue;
    return Failure{
        403, "foreign_credential",
        fmt::format("a tunnel would hide whether {} is the credential in use", binding.name),
        "use HTTPS with no tcp:// rule, or set \"pin\": false for this host's entry under "
        "\"secrets\""};
  }
  return std::nullopt;
}

}  // namespace devbox::proxy::credentials
