#include "proxy/credentials/login/documents.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

using Json = nlohmann::json;
using Pointer = Json::json_pointer;

/// Copying and printing a document recurse, and the sandbox writes some of them.
bool is_shallow(std::string_view text) {
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size() && depth <= config::limits::config_depth; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '{' || c == '[')) ++depth;
    if (!quoted && (c == '}' || c == ']')) --depth;
  }
  return depth == 0;
}

/// Not an object if `text` is not one.
Json parse(std::string_view text) {
  return is_shallow(text) ? Json::parse(text, nullptr, false) : Json();
}

Json parse_object(std::string_view text) {
  Json document = parse(text);
  if (!document.is_object()) document = Json::object();
  return document;
}

std::string print(const Json& document) {
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json get(const Json& document, const std::string& pointer) {
  return !pointer.empty() && document.contains(Pointer(pointer)) ? document[Pointer(pointer)]
                                                                 : Json();
}

std::string text(const Json& document, const std::string& pointer) {
  const Json value = get(document, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

/// A token goes into a header, so a text that could break out of one is none.
std::string token(const Json& document, const std::string& pointer) {
  const std::string value = text(document, pointer);
  const bool sound =
      std::all_of(value.begin(), value.end(), [](char c) { return c > ' ' && c < 127; });
  return sound ? value : "";
}

std::optional<std::int64_t> number(const Json& document, const std::string& pointer) {
  const Json value = get(document, pointer);
  if (!value.is_number()) return std::nullopt;
  return static_cast<std::int64_t>(std::clamp(value.get<double>(), 0.0, 1e15));
}

/// Replaces whatever is in the way.
void put(Json& document, const std::string& pointer, Json value) {
  if (pointer.empty() || value.is_null() || value == Json("")) return;
  Json* place = &document;
  for (const std::string_view name : sys::split(std::string_view(pointer).substr(1), '/')) {
    if (!place->is_object()) *place = Json::object();
    place = &(*place)[std::string(name)];
  }
  *place = std::move(value);
}

void remove(Json& document, const Pointer& pointer) {
  if (pointer.empty() || !document.contains(pointer)) return;
  Json& parent = document[pointer.parent_pointer()];
  if (parent.is_object()) parent.erase(pointer.back());
  if (parent.empty()) remove(document, pointer.parent_pointer());
}

void put_tokens(Json& document, const config::Login& login, const Tokens& tokens) {
  put(document, login.access, tokens.access);
  put(document, login.refresh, tokens.refresh);
  put(document, login.id_token, tokens.id);
  if (tokens.expires) put(document, login.expires, *tokens.expires);
  if (tokens.refresh_expires) put(document, login.refresh_expires, *tokens.refresh_expires);
  if (!tokens.scope.empty()) put(document, login.scopes, sys::split(tokens.scope, ' '));
}

Json parse_form(std::string_view body) {
  Json fields = Json::object();
  for (const std::string_view pair : sys::split(body, '&')) {
    const std::size_t sign = pair.find('=');
    if (sign == std::string_view::npos) continue;
    fields[std::string(pair.substr(0, sign))] =
        unescape(Reading::of(pair, {sign + 1, pair.size()}), Escapes::percent).text;
  }
  return fields;
}

std::string print_form(const Json& fields) {
  std::string body;
  for (const auto& [name, value] : fields.items()) {
    body += (body.empty() ? "" : "&") + name + "=" + percent_encoded(value.get<std::string>());
  }
  return body;
}

/// Empty unless `jwt` is one (RFC 7519).
Json claims_of(std::string_view jwt) {
  const auto parts = sys::split(jwt, '.');
  std::string claims(parts.size() == 3 ? parts[1] : "");
  std::ranges::replace(claims, '-', '+');
  std::ranges::replace(claims, '_', '/');
  claims.append((4 - claims.size() % 4) % 4, '=');
  return parse_object(sys::from_base64(claims).value_or(""));
}

/// Whether `access` is a JWT with `audience` and no other (RFC 7519, 4.1.3).
bool is_for(std::string_view access, const std::string& audience) {
  const Json named = get(claims_of(access), "/aud");
  return named == Json(audience) || named == Json::array({audience});
}

/// A value of `Login::initial`: a text, `$scope`, `$client`, or the pointer to a claim.
std::string initial_value(const std::string& rule, const Tokens& tokens) {
  if (rule == "$scope") return tokens.scope;
  if (rule == "$client") return tokens.client;
  if (!rule.starts_with('/')) return rule;
  const std::string claim = text(claims_of(tokens.id), rule);
  return claim.empty() ? text(claims_of(tokens.access), rule) : claim;
}

}  // namespace

std::string string_at(std::string_view document, const std::string& pointer) {
  return text(parse_object(document), pointer);
}

std::optional<Tokens> tokens_in_file(const config::Login& login, std::string_view file) {
  const Json document = parse(file);
  if (!document.is_object()) return std::nullopt;
  Tokens tokens{token(document, login.access), token(document, login.refresh),
                token(document, login.id_token), number(document, login.expires)};
  tokens.refresh_expires = number(document, login.refresh_expires);
  for (const Json& scope : get(document, login.scopes)) {
    if (scope.is_string())
      tokens.scope += (tokens.scope.empty() ? "" : " ") + scope.get<std::string>();
  }
  return tokens;
}

std::string file_with_tokens(const config::Login& login, std::string_view file,
                             const Tokens& tokens, bool is_new) {
  Json document = parse_object(file);
  put_tokens(document, login, tokens);
  for (const auto& [pointer, rule] : login.initial) {
    if (is_new) put(document, pointer, initial_value(rule, tokens));
  }
  put(document, login.refreshed, fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))));
  return print(document);
}

std::string file_with_stand_ins(const config::Login& login, std::string_view file,
                                const Tokens& stand_ins, std::string_view host_file) {
  Json document = parse_object(file);
  const Json host = parse_object(host_file);
  put_tokens(document, login, stand_ins);
  put(document, login.refreshed, get(host, login.refreshed));
  for (const std::string& pointer : login.copy) put(document, pointer, get(host, pointer));
  return print(document);
}

std::string file_without(const config::Login& login, std::string_view file) {
  Json document = parse_object(file);
  for (const std::string& pointer : {login.access, login.refresh, login.id_token, login.expires,
                                     login.refresh_expires, login.refreshed, login.scopes}) {
    remove(document, Pointer(pointer));
  }
  for (const std::string& pointer : login.copy) remove(document, Pointer(pointer));
  return print(document);
}

Grant Grant::parse(std::string_view body) {
  const bool json = sys::trim(body).starts_with('{');
  const Json fields = json ? parse_object(body) : parse_form(body);
  return {json,
          fields.contains("scope"),
          text(fields, "/grant_type"),
          text(fields, "/refresh_token"),
          text(fields, "/client_id"),
          text(fields, "/client_secret"),
          text(fields, "/resource")};
}

std::string Grant::refresh_body(const config::Login& login, const Tokens& tokens) const {
  Json fields;
  put(fields, "/grant_type", "refresh_token");
  put(fields, "/refresh_token", tokens.refresh);
  put(fields, "/client_id", login.client_id.empty() ? client_id : login.client_id);
  put(fields, "/client_secret", client_secret);
  if (is_for(tokens.access, resource)) put(fields, "/resource", resource);
  if (has_scope) put(fields, "/scope", tokens.scope);
  return json ? print(fields) : print_form(fields);
}

std::string_view Grant::content_type() const {
  return json ? "application/json" : "application/x-www-form-urlencoded";
}

std::optional<Tokens> tokens_in_reply(std::string_view reply, Tokens earlier) {
  const Json document = parse_object(reply);
  const auto update = [](std::string& field, const std::string& value) {
    if (!value.empty()) field = value;
  };
  earlier.access = token(document, "/access_token");
  if (earlier.access.empty()) return std::nullopt;
  update(earlier.refresh, token(document, "/refresh_token"));
  update(earlier.id, token(document, "/id_token"));
  update(earlier.scope, text(document, "/scope"));
  if (const auto seconds = number(document, "/expires_in")) {
    earlier.expires = now_in_milliseconds() + *seconds * 1000;
  }
  if (const auto seconds = number(document, "/refresh_token_expires_in"))
    earlier.refresh_expires = now_in_milliseconds() + *seconds * 1000;
  return earlier;
}

bool voids_refresh_token(std::string_view reply) {
  const Json document = parse_object(reply);
  // OpenAI's codes are "refresh_token_reused" and the like.
  return text(document, "/error") == "invalid_grant" ||
         text(document, "/error/code").starts_with("refresh_token_");
}

std::string reply_with_tokens(std::string_view reply, const Tokens& tokens) {
  Json document = parse_object(reply);
  put(document, "/access_token", tokens.access);
  put(document, "/refresh_token", tokens.refresh);
  put(document, "/id_token", tokens.id);
  put(document, "/scope", tokens.scope);
  document.emplace("token_type", "Bearer");
  if (tokens.expires)
    document.emplace("expires_in", (*tokens.expires - now_in_milliseconds()) / 1000);
  if (tokens.refresh_expires) {
    document.emplace("refresh_token_expires_in",
                     (*tokens.refresh_expires - now_in_milliseconds()) / 1000);
  }
  return print(document);
}

}  // namespace devbox::proxy::credentials
