#include "config/agents/entries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "config/agents/shell_words.hpp"
#include "config/data/profiles.hpp"
#include "config/limits.hpp"
#include "config/tokens.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;
using Kind = Json::Kind;

std::string marked(const std::string& secret) { return stand_in_mark + secret + stand_in_mark; }

/// Where a text takes a variable: `$NAME`, `${NAME}`, `${NAME:-default}` or `{env:NAME}`.
struct VariableUse {
  static std::optional<VariableUse> first_in(Text text) {
    const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::size_t begin = std::min(text.find('$'), text.find("{env:"));
    if (begin == Text::npos) return std::nullopt;
    const Text rest = text.substr(begin);
    const std::size_t opening = rest[0] == '{' ? 5 : rest.starts_with("${") ? 2 : 1;
    const Text tail = rest.substr(opening);
    const std::string name(tail.begin(), std::ranges::find_if_not(tail, is_part));
    const std::size_t size = opening == 1 ? 1 + name.size() : rest.find('}') + 1;
    if (name.empty() || size == 0 || std::isdigit(name[0]) != 0) return std::nullopt;
    return VariableUse{name, begin, size};
  }

  std::string name;
  std::size_t begin;
  std::size_t size;
};

std::string host_value(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  return value != nullptr ? value : "";
}

/// `text` with the host's values of its variables, or their defaults.
std::string expanded(Text text) {
  std::string result;
  while (const auto use = VariableUse::first_in(text)) {
    const Text written = text.substr(use->begin, use->size - 1);
    std::string value = host_value(use->name);
    if (const auto at = written.find(":-"); value.empty() && at != Text::npos)
      value = written.substr(at + 2);
    result.append(text.substr(0, use->begin)).append(value);
    text.remove_prefix(use->begin + use->size);
  }
  return result.append(text);
}

bool is_proxy_variable(Text name) { return sys::lowercase(name).ends_with("_proxy"); }

bool is_trust_variable(Text name) {
  return name.ends_with("_CA_CERTS") || name.ends_with("_CA_BUNDLE") ||
         name.starts_with("SSL_CERT_");
}

/// Numbers and switches are no credentials, whatever their name.
bool is_credential(std::string name, Text value) {
  std::ranges::replace(name, '-', '_');
  const bool plain = value.empty() || value == "true" || value == "false" ||
                     (value.size() < 12 && sys::parse_number(value));
  return !plain && (stays_outside(name) || setting_holds_token(value));
}

std::vector<Json*> members_named(Json& entry, std::initializer_list<Text> names) {
  std::vector<Json*> found;
  for (Json* object : {&entry, find_member(entry, "options")}) {
    for (const Text name : names) {
      if (Json* member = object != nullptr ? find_member(*object, name) : nullptr)
        found.push_back(member);
    }
  }
  return found;
}

std::vector<Json*> urls_of(Json& entry) {
  return members_named(entry, {"url", "httpUrl", "base_url", "baseURL", "baseUrl"});
}

/// The items or members of those lists and tables.
std::vector<Json*> items_of(Json& entry, std::initializer_list<Text> names) {
  std::vector<Json*> items;
  for (Json* list : members_named(entry, names)) {
    for (Json& item : list->items) {
      if (item.kind == Kind::string) items.push_back(&item);
    }
  }
  return items;
}

std::vector<std::string> command_of(Json& entry, bool through_shell) {
  Json* command = entry.kind == Kind::object ? find_member(entry, "command") : &entry;
  if (command == nullptr) return {};
  if (command->kind == Kind::string && through_shell && entry.find("args") == nullptr)
    return shell_words(command->text);
  std::vector<std::string> words;
  for_each_string(*command, [&](const std::string& word) { words.push_back(word); });
  for (const Json* argument : items_of(entry, {"args"})) words.push_back(argument->text);
  return words;
}

/// The server that a program's entry points it to, if it names exactly one.
std::optional<Endpoint> only_server(Json& entry) {
  std::vector<Endpoint> named;
  for_each_string(entry, [&](const std::string& text) {
    if (!text.starts_with("https://")) return;
    if (auto endpoint = Endpoint::at(text)) named.push_back(std::move(*endpoint));
  });
  return named.size() == 1 ? std::optional(named.front()) : std::nullopt;
}

/// MCP's older transport posts to another path, which the server names.
Endpoint with_posts(Endpoint endpoint, const Json& entry) {
  if (text_of(entry, "type") == "sse" || endpoint.rule.path.ends_with("/sse"))
    endpoint.rule.path.clear();
  return endpoint;
}

/// The header in which a provider takes its key goes by the API that it speaks.
std::string key_header(const Json& entry) {
  const std::string api = text_of(entry, "api") + text_of(entry, "npm") + entry.name;
  if (api.find("anthropic") != Text::npos) return "x-api-key";
  return api.find("google") != Text::npos ? "x-goog-api-key" : "Authorization";
}

/// A local model takes any word for a key.
bool is_dummy_key(const Json& key, const Endpoint& endpoint) {
  return !endpoint.is_secure() && !setting_holds_token(expanded(key.text));
}

/// Such as npx, which downloads the program that it runs.
void allow_registry(const std::string& program, AgentGrants& grants) {
  const Text profile = profile_for(sys::Path(program).filename().native());
  if (profile.empty()) return;
  const Json own = profile_documents(profile).back().root();
  const Json* network = own.find("network");
  const Json* presets = network != nullptr ? network->find("allow") : nullptr;
  if (presets == nullptr || own.find("credentials") != nullptr) return;
  for (const Json& preset : presets->items) grants.allow(preset.text);
}

/// By its look, or by the key or the flag in front of it.
bool still_holds_token(const Json& value, Text name = {}) {
  if (value.kind == Kind::string) {
    const std::size_t sign = value.text.starts_with("--") ? value.text.find('=') : Text::npos;
    const Text text = value.text;
    return text.find(stand_in_mark) == Text::npos &&
           (is_secret_setting(name, text) ||
            (sign != Text::npos && is_secret_setting(text.substr(0, sign), text.substr(sign + 1))));
  }
  Text flag;
  for (const Json& item : value.items) {
    if (still_holds_token(item, value.kind == Kind::object ? item.name : flag)) return true;
    flag = item.text.starts_with("--") && item.text.find('=') == Text::npos ? Text(item.text) : "";
  }
  return false;
}

Obstacle no_token_for_sandbox() {
  return {"a sandbox can change that file, so it gets no token",
          "move the file out of the project"};
}

/// Without its entry, a provider's requests could go to the vendor instead.
void disable_provider(Json& entry) {
  for (Json* object : {&entry, find_member(entry, "options")}) {
    if (object == nullptr) continue;
    for (const char* name : {"headers", "http_headers", "apiKey", "experimental_bearer_token"})
      remove_member(*object, name);
  }
  for_each_string(entry, [](std::string& text) {
    if (setting_holds_token(text)) text.clear();
  });
  for (Json* url : urls_of(entry)) url->text = "https://left-out.invalid";
}

Obstacle written_by_sandbox(const Endpoint& endpoint) {
  return {"a sandbox can change that file, so it opens nothing",
          "if the address is right, run with --allow " + endpoint.site()};
}

}  // namespace

EntryReader::Outcome EntryReader::read(Json& entry, Role role, const std::string& what,
                                       bool guards) {
  if (text_of(entry, "enabled") == "false" || text_of(entry, "disabled") == "true" ||
      (role != Role::hook && entry.kind != Kind::object)) {
    return {.keep = false};
  }
  const char* kind = role == Role::server ? "MCP_" : role == Role::hook ? "HOOK_" : "PROVIDER_";
  secret_prefix_ = kind + entry.name + (entry.name.empty() ? "" : "_");
  const auto urls = urls_of(entry);
  Outcome outcome;
  if (!urls.empty()) {
    outcome = read_remote(entry, urls.front()->text, role);
  } else if (role != Role::provider) {
    outcome = read_program(entry, role, what, guards);
  } else if (!members_named(entry, {"apiKey", "headers"}).empty() || still_holds_token(entry)) {
    outcome = {Obstacle{"it has a key and no URL", "set the provider's variable instead"}, false};
  }
  if (role == Role::provider && !std::exchange(outcome.keep, true)) disable_provider(entry);
  return outcome;
}

EntryReader::Outcome EntryReader::read_program(Json& entry, Role role, const std::string& what,
                                               bool guards) {
  std::vector<std::string> words = command_of(entry, role == Role::hook);
  const sys::Path program = words.empty() ? "" : words.front();
  if (role == Role::server && (program.filename() == "docker" || program.filename() == "podman")) {
    return {Obstacle{"it needs the host's containers",
                     "start it outside on a port, give the agent that URL, and use --host-port"},
            false};
  }
  const auto server = role == Role::server ? only_server(entry) : std::nullopt;
  for (Json* variable : items_of(entry, {"env", "environment"})) {
    if (auto obstacle = bind_variable(*variable, server)) return {std::move(obstacle), false};
    words.push_back(variable->name + '=' + variable->text);
  }
  for (const Json* name : items_of(entry, {"env_vars"})) {
    Json variable{.kind = Kind::string, .text = "$" + name->text, .name = name->text};
    if (auto obstacle = bind_variable(variable, std::nullopt)) return {std::move(obstacle)};
  }
  if (!file_.as_typed && still_holds_token(entry)) {
    return {Obstacle{"its command holds a token",
                     "put the token in a variable, and bind that under \"secrets\""},
            false};
  }
  if (const std::string directory = text_of(entry, "cwd"); !directory.empty())
    words.insert(words.begin(), {"cd", directory});
  if (words.empty()) return {};
  if (!file_.exposed) {
    for_each_string(entry, [&](std::string& text) { pass_plain_variables(text); });
    allow_registry(program, grants_);
    if (server) grants_.allow_server(with_posts(*server, entry));
  }
  using Reference = AgentSetup::Reference;
  setup_.references.push_back({role == Role::hook ? Reference::Kind::hook : Reference::Kind::server,
                               what, std::move(words), locations_.directory, guards,
                               file_.exposed});
  return {};
}

EntryReader::Outcome EntryReader::read_remote(Json& entry, std::string& url, Role role) {
  const std::string address = file_.exposed ? url : expanded(url);
  auto endpoint = Endpoint::at(address);
  // A gateway's path may hold the number of an account.
  const Text private_part = role == Role::provider
                                ? Text(address).substr(std::min(address.find('?'), address.size()))
                                : address;
  if (!endpoint || holds_token(private_part)) {
    return {Obstacle{"its URL holds a credential, or is no http:// or https:// URL",
                     "give the token in a header instead"},
            false};
  }
  if (auto obstacle = bind_headers(entry, *endpoint, role)) return {std::move(obstacle), false};
  Json rest = entry;
  for (Json* named : urls_of(rest)) named->text.clear();
  for (Json* key : members_named(rest, {"apiKey", "experimental_bearer_token"})) key->text.clear();
  if (!file_.as_typed && still_holds_token(rest))
    return {Obstacle{"it holds a token that is for no header", "take that out"}, false};
  if (auto obstacle = grants_.closed_port(*endpoint)) return {std::move(obstacle)};
  if (file_.exposed && !endpoint->is_local()) return {written_by_sandbox(*endpoint)};
  pass_plain_variables(url);
  if (role == Role::provider) {
    const bool as_openai = text_of(entry, "requires_openai_auth") == "true";
    grants_.add_model_api(*endpoint, as_openai ? "api.openai.com" : "");
  } else {
    grants_.allow_server(with_posts(*endpoint, entry));
    if (has_login(address)) {
      return {Obstacle{"its login is the host's",
                       "give it a token in a header, or log in to it inside, where that stays"}};
    }
  }
  return {.how = "at " + endpoint->site()};
}

/// Whether the agent has logged in to the MCP server at `url` on the host, by OAuth.
bool EntryReader::has_login(const std::string& url) const try {
  const std::string file = text_of(setup_.profile, "server_logins");
  if (file.empty()) return false;
  const auto logins =
      sys::read_file(setup_.host_path(file, locations_), limits::config_bytes, sys::Links::follow);
  return logins && logins->find(json_string(url)) != Text::npos;
} catch (const sys::Error&) {
  return false;
}

EntryReader::Outcome EntryReader::read_gateway(const std::string& url, const std::string& usual) {
  if (sys::trim(url).empty()) return {};
  const auto endpoint = Endpoint::at(url);
  if (!endpoint || holds_token(Text(url).substr(std::min(url.find('?'), url.size())))) {
    return {Obstacle{"it is not an http:// or https:// URL without a credential", "correct it"},
            false};
  }
  if (file_.exposed && !endpoint->is_local()) return {written_by_sandbox(*endpoint)};
  grants_.add_model_api(*endpoint, usual);
  return {.obstacle = grants_.closed_port(*endpoint), .how = "at " + endpoint->site()};
}

EntryReader::Outcome EntryReader::read_variable(Json& variable) {
  const UpstreamSettings& upstream = grants_.settings().network.upstream;
  const bool is_set = variable.text == host_value(variable.name);
  if ((is_proxy_variable(variable.name) && (is_set || !upstream.url.empty())) ||
      (is_trust_variable(variable.name) && !upstream.ca_files.empty())) {
    return {.keep = false, .how = "as devbox's own setting"};
  }
  auto obstacle = bind_variable(variable, std::nullopt);
  const bool keep = !obstacle;
  return {std::move(obstacle), keep};
}

std::optional<Obstacle> EntryReader::bind_headers(Json& entry, const Endpoint& endpoint,
                                                  Role role) {
  std::optional<Obstacle> obstacle;
  const auto secret_for = [&](const std::string& header) {
    return Secret{.name = secret_prefix_ + header, .header = header};
  };
  for (Json* header : items_of(entry, {"headers", "http_headers"})) {
    if (!is_credential(header->name, expanded(header->text) + header->text)) {
      pass_plain_variables(header->text);
    } else if (!obstacle) {
      obstacle = bind_value(header->text, secret_for(header->name), endpoint);
    }
  }
  for (Json* header : items_of(entry, {"env_http_headers"})) {
    if (!obstacle) obstacle = bind_named(header->text, secret_for(header->name), endpoint);
  }
  for (Json* name : members_named(entry, {"bearer_token_env_var", "env_key"})) {
    if (!obstacle) obstacle = bind_named(name->text, secret_for("Authorization"), endpoint);
  }
  for (Json* key : members_named(entry, {"apiKey", "experimental_bearer_token"})) {
    if (obstacle || is_dummy_key(*key, endpoint)) continue;
    const bool by_api = role == Role::provider && key->name == "apiKey";
    obstacle =
        bind_value(key->text, secret_for(by_api ? key_header(entry) : "Authorization"), endpoint);
  }
  return obstacle;
}

std::optional<Obstacle> EntryReader::bind_variable(Json& variable,
                                                   const std::optional<Endpoint>& endpoint) {
  const auto use = VariableUse::first_in(variable.text);
  const bool is_reference = use && use->size == variable.text.size();
  const std::string source = is_reference ? use->name : variable.name;
  const Settings& settings = grants_.settings();
  const bool is_bound = std::ranges::count(settings.secrets, source, &Secret::name) > 0;
  const bool is_path = variable.text.starts_with('/') || variable.text.starts_with("~/");
  if (is_reference && (is_bound || std::ranges::count(settings.env.pass, source) > 0)) return {};
  if (!is_credential(variable.name, is_reference ? host_value(source) : variable.text)) {
    pass_plain_variables(variable.text);
    return std::nullopt;
  }
  if (file_.as_typed && !is_reference) return std::nullopt;
  if (is_bound && file_.exposed) return no_token_for_sandbox();
  if (is_bound && grants_.supply(source, variable.text, file_.name)) {
    variable.text = marked(source);
    return std::nullopt;
  }
  if (!endpoint || is_path) return unbound(source);
  return bind_value(variable.text, {.name = secret_prefix_ + variable.name}, *endpoint);
}

std::optional<Obstacle> EntryReader::bind_value(std::string& value, Secret secret,
                                                const Endpoint& endpoint) {
  if (file_.as_typed) return std::nullopt;
  // A scheme such as "Bearer" stays in front.
  const std::size_t space = value.find(' ');
  const std::size_t start = space < 24 && !value.starts_with('!') ? space + 1 : 0;
  const Text credential = sys::trim(Text(value).substr(start));
  const auto use = VariableUse::first_in(credential);
  // pi also takes a variable's bare name.
  const std::string name(use && use->size == credential.size() ? use->name : credential);
  if (name != credential || !host_value(name).empty()) {
    std::string variable = name;
    if (auto obstacle = bind_named(variable, std::move(secret), endpoint)) return obstacle;
    if (variable != name) value = value.substr(0, start) + marked(variable);
    return std::nullopt;
  }
  if (credential.starts_with('!')) {
    return Obstacle{"a command of the host gives its key",
                    "name a variable there, and bind that with a \"command\" under \"secrets\""};
  }
  if (auto obstacle = cannot_bind(secret, endpoint)) return obstacle;
  if (credential.starts_with("{file:") && credential.ends_with('}')) {
    std::error_code missing;
    const Text file = credential.substr(6, credential.size() - 7);
    secret.from_file = weakly_canonical(expand_path(file, locations_.home, file_.base), missing);
  } else {
    secret.found_value = credential;
    secret.found_in = file_.name;
  }
  value = value.substr(0, start) + marked(grants_.bind(std::move(secret), endpoint));
  return std::nullopt;
}

/// Binds the host's `variable`, and renames it to the one that holds the stand-in.
std::optional<Obstacle> EntryReader::bind_named(std::string& variable, Secret secret,
                                                const Endpoint& endpoint) {
  const Settings& settings = grants_.settings();
  const bool is_given = std::ranges::count(settings.env.pass, variable) > 0;
  if (file_.as_typed || (is_given && (endpoint.is_local() || !endpoint.is_secure()))) return {};
  const auto own = std::ranges::find(settings.secrets, variable, &Secret::name);
  if (auto obstacle = cannot_bind(secret, endpoint)) return obstacle;
  if (own != settings.secrets.end()) {
    secret.from_env = own->from_env;
    secret.from_file = own->from_file;
    secret.from_command = own->from_command;
  }
  if (const auto set = settings.env.set.find(variable); set != settings.env.set.end()) {
    secret.found_value = set->second;
    secret.found_in = "the variable " + variable;
  } else if (secret.from_env.empty() && secret.from_file.empty() && secret.from_command.empty()) {
    if (host_value(variable).empty()) return std::nullopt;
    secret.from_env = variable;
  }
  variable = grants_.bind(std::move(secret), endpoint);
  return std::nullopt;
}

std::optional<Obstacle> EntryReader::cannot_bind(const Secret& secret,
                                                 const Endpoint& endpoint) const {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (file_.exposed) return no_token_for_sandbox();
  if (secret.header.empty() || !std::ranges::all_of(secret.header, fits))
    return Obstacle{"one of its headers has no valid name", "correct it"};
  if (endpoint.is_secure() && !endpoint.is_local()) return std::nullopt;
  return Obstacle{"devbox adds a token only to HTTPS that leaves this machine",
                  "to let the sandbox hold it, take it from a variable and run with --env NAME"};
}

Obstacle EntryReader::unbound(const std::string& variable) const {
  const std::string file = display_path(locations_.user_config, locations_);
  if (is_proxy_variable(variable) || is_trust_variable(variable)) {
    return {fmt::format("{} would override the sandbox's own", variable),
            fmt::format("set \"network.upstream\" in {}", file)};
  }
  return {fmt::format("devbox does not know which host {} is for", variable),
          fmt::format(R"(add "tools": {{"{}": {{"secrets": {{"{}": {{"hosts": ["HOST"]}}}}, )"
                      R"("network": {{"allow": ["HOST"]}}}}}} to {})",
                      file_.agent, variable, file)};
}

void EntryReader::pass_plain_variables(std::string& text) {
  if (file_.exposed) return;
  for (std::size_t at = 0; const auto use = VariableUse::first_in(Text(text).substr(at));) {
    const std::string& name = use->name;
    const std::string value = host_value(name);
    at += use->begin + use->size;
    // devbox sets the first two itself, and the agent the last.
    if (name == "HOME" || name == "PATH" || name.ends_with("_PROJECT_DIR") || value.empty() ||
        is_credential(name, value)) {
      continue;
    }
    // Inside, these would move the directories of the agent and of other programs.
    if (name.starts_with("XDG_") || name == text_of(setup_.profile, "variable")) {
      text.replace(at - use->size, use->size, value);
      at += value.size() - use->size;
    } else {
      grants_.pass(name);
    }
  }
}

}  // namespace devbox::config
