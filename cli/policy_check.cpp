#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "audit/json_text.hpp"
#include "cli/console.hpp"
#include "cli/policy.hpp"
#include "cli/policy_flags.hpp"
#include "cli/policy_limits.hpp"
#include "config/policy/host_ports.hpp"
#include "config/policy/network_policy.hpp"
#include "proxy/http/overrides.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using config::Protocol;

struct Options {
  config::Request request;
  std::string command;
  std::vector<std::string> words;
  bool json = false;
};

/// A URL taken apart, with its path exactly as typed: that is what the proxy would judge.
struct Url {
  Protocol protocol;
  config::Host host;
  std::uint16_t port;
  std::string target;
};

Protocol protocol_of(const std::string& scheme) {
  if (scheme == "https" || scheme == "wss") return Protocol::https;
  if (scheme == "http" || scheme == "ws") return Protocol::http;
  if (scheme == "tcp") return Protocol::tcp;
  if (scheme == "udp") return Protocol::udp;
  throw sys::Error(fmt::format("cannot check {}://", scheme), "use https, http, tcp or udp");
}

Url parse_url(std::string_view text) {
  const std::size_t mark = text.find("://");
  const bool has_scheme = mark < text.find('/');
  const Protocol protocol =
      protocol_of(has_scheme ? sys::lowercase(text.substr(0, mark)) : "https");
  if (has_scheme) text.remove_prefix(mark + 3);
  text = text.substr(0, text.find('#'));
  std::string_view server = text.substr(0, text.find_first_of("/?"));
  const std::string target(text.substr(server.size()));
  server.remove_prefix(server.rfind('@') + 1);
  const auto authority = config::Authority::parse(server);
  const bool web = protocol == Protocol::http || protocol == Protocol::https;
  if (!authority || (!web && !authority->port)) {
    throw sys::Error(fmt::format("\"{}\" is not a host{}", server, web ? "" : " and port"),
                     "write it like https://example.com/path or tcp://example.com:22");
  }
  return {protocol, authority->host,
          authority->port.value_or(protocol == Protocol::http ? 80 : 443),
          !web || target.starts_with('/') ? target : "/" + target};
}

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (const std::string_view word : sys::split(sys::trim(line), ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

/// Takes the operations off the end of `words`, in the log's spelling.
std::string take_operations(std::vector<std::string>& words) {
  std::string operations;
  for (; words.size() > 1 && config::api_of(words.back()); words.pop_back())
    operations.insert(0, config::parse_operation(words.back()) + (operations.empty() ? "" : " "));
  return operations;
}

int check(Options options) {
  auto words = options.words.size() == 1 ? words_of(options.words[0]) : options.words;
  const std::string operations = take_operations(words);
  if (words.empty() || words.size() > 2)
    throw sys::Error("give a URL, or a method and a URL",
                     "operations, such as tool:NAME, follow it");
  Url url = parse_url(sys::trim(words.back()));
  if (config::api_of(operations) == config::Api::git &&
      !url.target.ends_with(config::push_endpoint)) {
    if (url.target.ends_with('/')) url.target.pop_back();
    url.target += config::push_endpoint;
  }
  std::string method = words.size() == 2 ? words[0] : operations.empty() ? "GET" : "POST";
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  if (method.empty() || method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != method.npos) {
    throw sys::Error("the word before the URL is not an HTTP method",
                     "check one URL at a time, and write %20 for a space in it");
  }
  if (url.protocol == Protocol::tcp || url.protocol == Protocol::udp) method.clear();

  options.request.command = words_of(options.command);
  const auto settings = config::load_settings(config::Locations::discover(), options.request);
  for (const std::string& note : settings.notes) say(note);
  const config::NetworkPolicy policy(settings.network);
  config::Access access{url.protocol, url.host,   url.port,
                        method,       url.target, config::Operations::named(operations, method)};
  // Without fields there is nothing to refuse.
  const auto lines = std::get<0>(proxy::overridden_lines(method, url.target, {}));
  if (!lines.empty()) access.method = proxy::worst_line(lines, access, policy).method;
  const config::Verdict verdict = evaluate_any(policy, access);
  if (operations.empty() && !verdict.allowed && !policy.apis_at(access).empty())
    say("rules for this URL go by operation: name one after it, such as tool:NAME");

  const config::Unknown unknown =
      verdict.reason == config::Reason::no_rule && url.protocol != Protocol::udp
          ? settings.network.unknown
          : config::Unknown::deny;
  // The proxy too looks at the package first.
  const auto refusal = package_refusal(settings.packages, access);
  const bool allowed = !refusal && (verdict.allowed || unknown == config::Unknown::learn);
  const std::string detail = refusal ? refusal->detail : explain(access, verdict);
  const std::string advice = refusal ? refusal->remedy : remedy(access, verdict);
  if (options.json) {
    std::string line;
    audit::JsonObject object(line);
    const auto text = [&](std::string_view key, std::string_view value) {
      value.empty() ? object.null(key) : object.text(key, value);
    };
    text("decision", allowed ? "allow" : "deny");
    text("reason", refusal ? refusal->reason : name(verdict.reason));
    text("rule", refusal ? refusal->rule : verdict.rule);
    text("source", refusal ? "" : verdict.source);
    text("unknown", unknown == config::Unknown::deny ? "" : name(unknown));
    text("detail", detail);
    text("remedy", allowed ? "" : advice);
    object.close_line();
    fmt::print("{}", line);
    return allowed ? 0 : 1;
  }
  fmt::print(
      "{}: {}\n",
      paint(STDOUT_FILENO, allowed ? Colour::green : Colour::red, allowed ? "allow" : "deny"),
      sys::printable(detail));
  if (unknown != config::Unknown::deny && !refusal) {
    fmt::print("A run decides it by \"unknown\": \"{}\".\n", name(unknown));
  }
  for (const std::string& line :
       allowed ? checks_left_to_a_run(settings, access) : std::vector{advice})
    fmt::print("{}\n", sys::printable(line));
  return allowed ? 0 : 1;
}

}  // namespace

void declare_policy_check(Command& command) {
  const auto options = std::make_shared<Options>();
  declare_policy_flags(command, options->request.overrides);
  command.option("--command", "COMMAND", options->command,
                 "Check for this command, such as 'npm install'");
  command.flag("--json", options->json, "Print the verdict as one JSON object");
  command.words("REQUEST", options->words, 1, 1000,
                "[METHOD] URL [KIND:NAME...]. Exits 0 for allow and 1 for deny");
  command.example("devbox policy check POST https://api.example.com/v1/upload");
  command.example("devbox policy check https://github.com/acme/shop.git push:main");
  command.example("devbox policy check --profile claude tcp://github.com:22");
  command.action([options] { return check(*options); });
}

}  // namespace devbox::cli
