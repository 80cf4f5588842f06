#include "proxy/credentials/vault/injection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "proxy/credentials/aws/signature.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr auto npos = std::string_view::npos;

constexpr std::string_view credential_headers =
    "authorization,x-api-key,api-key,apikey,x-goog-api-key,x-auth-token,x-access-token,"
    "private-token,job-token";
constexpr std::string_view credential_parameters =
    "access_token,oauth_token,bearer_token,private_token,api_key,api-key,apikey,client_secret";

/// A run of this many token characters is taken for a credential, and a shorter one for a name.
constexpr std::size_t token_bytes = 24;

bool holds_token(std::string_view text) {
  std::size_t run = 0;
  return std::any_of(text.begin(), text.end(), [&](char c) {
    const bool part = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
    run = part ? run + 1 : 0;
    return run >= token_bytes;
  });
}

/// A header's value, taken apart around a stand-in.
struct HeaderTemplate {
  std::string before;
  std::string after;
  bool basic;

  std::string with(std::string_view credential) const {
    const std::string text = fmt::format("{}{}{}", before, credential, after);
    return basic ? "Basic " + sys::to_base64(text) : text;
  }
};

/// The stand-in must be the whole credential. With text of the sandbox's choice around the value,
/// an origin that echoes the start of a bad credential could be made to show any part of it.
std::optional<HeaderTemplate> find_stand_in(std::string_view field, std::string_view mark) {
  const bool basic =
      sys::equals_ignoring_case(field.substr(0, 6), "Basic ") && field.find(mark) == npos;
  const std::string text =
      basic ? sys::from_base64(field.substr(6)).value_or("") : std::string(field);
  const std::size_t at = text.find(mark);
  if (at == npos) return std::nullopt;
  const std::size_t start = at == 0 ? 0 : text.find_last_of(basic ? ":" : " =\"", at - 1) + 1;
  const std::size_t end =
      std::min(text.find_first_of(basic ? ":" : " \",;", at + mark.size()), text.size());
  // Only a login's stand-in has text around its mark, and the value replaces that too.
  HeaderTemplate found{text.substr(0, start), text.substr(end), basic};
  const bool whole =
      basic ? found.before.size() + found.after.size() <= 256
            : found.before.size() <= 32 && (found.after.empty() || found.after == "\"");
  if (!whole) return std::nullopt;
  return found;
}

bool is_foreign(std::string_view field, std::span<const Binding> bindings) {
  if (field.empty() || sys::equals_ignoring_case(field, "Bearer")) return false;
  // This is how opencode asks for its free models, with no account.
  if (field == "public" || field == "Bearer public") return false;
  return std::none_of(bindings.begin(), bindings.end(), [&](const Binding& binding) {
    if (!binding.passes_pin) return false;
    if (binding.key != nullptr) {
      const auto claim = aws::Claim::parse(field);
      return claim && claim->key_id == binding.mark;
    }
    const auto found = find_stand_in(field, binding.mark);
    // Some origins take a token in place of the user name.
    const bool mail = found && found->basic && found->before.find('@') != npos;
    return found && (mail || !holds_token(found->before)) && !holds_token(found->after);
  });
}

/// The name of a query parameter that holds a credential other than a stand-in.
std::optional<std::string> foreign_parameter(std::string_view target,
                                             std::span<const Binding> bindings) {
  const std::size_t query = target.find('?');
  if (query == npos) return std::nullopt;
  for (const std::string_view raw : sys::split(target.substr(query + 1), '&')) {
    const std::string pair = unescape(Reading::of(raw, {0, raw.size()}), Escapes::percent).text;
    const std::size_t sign = pair.find('=');
    if (sign == npos) continue;
    std::string name = pair.substr(0, sign);
    const std::string value = pair.substr(sign + 1);
    const bool credential = has_token(credential_parameters, name) ||
                            (has_token("key,$key", name) && holds_token(value));
    const auto is_its = [&](const Binding& binding) {
      return binding.passes_pin && value.find(binding.mark) != npos;
    };
    if (credential && !value.empty() && std::none_of(bindings.begin(), bindings.end(), is_its)) {
      return name;
    }
  }
  return std::nullopt;
}

std::string with_cookie(std::string_view field, const Binding& binding) {
  std::string text(field);
  for (const std::string_view written : sys::split(field, ';')) {
    const std::string_view pair = sys::trim(written);
    if (pair == fmt::format("{}={}", binding.cookie, binding.mark) ||
        pair == fmt::format("{}=\"{}\"", binding.cookie, binding.mark)) {
      return text.replace(pair.data() - field.data() + pair.rfind(binding.mark),
                          binding.mark.size(), binding.value);
    }
  }
  return text;
}

bool carries_session(std::string_view name) {
  return sys::equals_ignoring_case(name, "Set-Cookie") || has_token(credential_headers, name);
}

bool has_header(std::span<const Binding> bindings, std::string_view name) {
  return std::any_of(bindings.begin(), bindings.end(), [&](const Binding& binding) {
    return binding.passes_pin && sys::equals_ignoring_case(binding.header, name);
  });
}

const Binding* first_pinned(std::span<const Binding> bindings) {
  const auto found = std::find_if(bindings.begin(), bindings.end(),
                                  [](const Binding& binding) { return binding.pin; });
  return found == bindings.end() ? nullptr : &*found;
}

Failure foreign_credential(std::string_view place, const Binding& pinned) {
  return {403, "foreign_credential",
          fmt::format("{} holds a credential other than {}, to which this host is pinned", place,
                      pinned.name),
          "to allow other credentials here, set \"pin\": false for this host's entry under "
          "\"secrets\""};
}

}  // namespace

std::optional<Failure> check_pins(const Head& request, std::span<const Binding> bindings) {
  const Binding* pinned = first_pinned(bindings);
  if (pinned == nullptr) return std::nullopt;
  for (const Field field : request.fields) {
    const bool credential =
        has_token(credential_headers, field.name) || has_header(bindings, field.name);
    if (credential && is_foreign(field.value, bindings)) {
      return foreign_credential(fmt::format("the header {}", field.name), *pinned);
    }
  }
  if (const auto name = foreign_parameter(request.target, bindings)) {
    return foreign_credential("the query parameter " + *name, *pinned);
  }
  // Honest services send their downloads to URLs that they have presigned themselves.
  const bool signs = std::ranges::any_of(
      bindings, [](const Binding& binding) { return binding.pin && binding.key != nullptr; });
  if (signs && request.method != "GET" && request.method != "HEAD" &&
      aws::presigning_key_id(request.target)) {
    return foreign_credential("the presigned URL", *pinned);
  }
  return check_form_pins(query_of(request.target), bindings);
}

// Many origins take a parameter from the query and the form alike, and by its name in any case.
std::optional<Failure> check_form_pins(std::string_view form, std::span<const Binding> bindings) {
  while (!form.empty()) {
    const Parameter parameter = take_parameter(form);
    if (parameter.value.empty()) continue;
    const std::string name = form_decoded(parameter.name);
    const auto pins = [&](const Binding& binding) {
      return binding.pin && binding.passes_pin && !name.empty() &&
             (sys::equals_ignoring_case(name, binding.query) ||
              sys::equals_ignoring_case(name, binding.form));
    };
    const auto pinned = std::ranges::find_if(bindings, pins);
    if (pinned == bindings.end()) continue;
    const std::string value = form_decoded(parameter.value);
    const auto is_its = [&](const Binding& binding) {
      return binding.passes_pin && binding.mark == value;
    };
    if (std::ranges::none_of(bindings, is_its))
      return foreign_credential("the parameter " + name, *pinned);
  }
  return std::nullopt;
}

// The dialer gives an exchange with this protocol no connection but a verified one.
// TRACE asks for the request to be sent back (RFC 9110, 9.3.8).
bool may_carry_secrets(config::Protocol protocol, const Head& request) {
  return protocol == config::Protocol::https && request.method != "TRACE";
}

const Binding* inject_parameters(std::string& text, std::span<const Binding> bindings,
                                 std::string_view Binding::* name) {
  const Binding* used = nullptr;
  for (const Binding& binding : bindings) {
    for (std::string_view rest = text; !rest.empty() && !(binding.*name).empty();) {
      const auto [key, value] = take_parameter(rest);
      if (form_decoded(key) != binding.*name || form_decoded(value) != binding.mark) continue;
      text.replace(value.data() - text.data(), value.size(), percent_encoded(binding.value));
      used = &binding;
      // Once, so that a request cannot grow without bound.
      break;
    }
  }
  return used;
}

void inject(Head& request, std::span<const Binding> bindings) {
  Fields fields;
  for (const Field field : request.fields) {
    std::optional<std::string> swapped;
    for (const Binding& binding : bindings) {
      if (!binding.cookie.empty() && sys::equals_ignoring_case(field.name, "Cookie"))
        swapped = with_cookie(swapped ? *swapped : field.value, binding);
      if (binding.is_parameter()) continue;
      if (binding.value.empty() || !sys::equals_ignoring_case(binding.header, field.name)) continue;
      if (const auto found = find_stand_in(field.value, binding.mark)) {
        swapped = found->with(binding.value);
      }
    }
    fields.add(field.name, swapped ? *swapped : field.value);
  }
  request.fields = std::move(fields);
}

void drop_cookies(Head& request, std::span<const Binding> bindings) {
  if (first_pinned(bindings) != nullptr && !has_header(bindings, "Cookie")) {
    request.fields.erase("Cookie");
  }
}

void drop_sessions(Head& reply, std::span<const Binding> bindings) {
  if (first_pinned(bindings) == nullptr) return;
  Fields kept;
  for (const Field field : reply.fields) {
    if (!carries_session(field.name) || !is_foreign(field.value, bindings))
      kept.add(field.name, field.value);
  }
  reply.fields = std::move(kept);
}

bool may_open_session(const Head& reply) {
  for (const Field field : reply.fields) {
    if (carries_session(field.name)) return true;
  }
  return false;
}

}  // namespace devbox::proxy::credentials
