#include "config/policy/rule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "config/policy/operation.hpp"
#include "config/policy/path_readings.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;
using Scheme = Rule::Scheme;
using sys::Error;

constexpr Text grammar =
    "write [METHODS ]HOST[:PORT][/PATH][ KIND:PATTERN], tcp://HOST:PORT, udp://ADDRESS:PORT or "
    "@preset";

/// IANA's registry, less CONNECT, which is evaluated by what it carries, and caches' PURGE.
constexpr auto known_methods = std::to_array<Text>({"GET",
                                                    "HEAD",
                                                    "POST",
                                                    "PUT",
                                                    "PATCH",
                                                    "DELETE",
                                                    "OPTIONS",
                                                    "TRACE",
                                                    "QUERY",
                                                    "PURGE",
                                                    "ACL",
                                                    "BASELINE-CONTROL",
                                                    "BIND",
                                                    "CHECKIN",
                                                    "CHECKOUT",
                                                    "COPY",
                                                    "LABEL",
                                                    "LINK",
                                                    "LOCK",
                                                    "MERGE",
                                                    "MKACTIVITY",
                                                    "MKCALENDAR",
                                                    "MKCOL",
                                                    "MKREDIRECTREF",
                                                    "MKWORKSPACE",
                                                    "MOVE",
                                                    "ORDERPATCH",
                                                    "PROPFIND",
                                                    "PROPPATCH",
                                                    "REBIND",
                                                    "REPORT",
                                                    "SEARCH",
                                                    "UNBIND",
                                                    "UNCHECKOUT",
                                                    "UNLINK",
                                                    "UNLOCK",
                                                    "UPDATE",
                                                    "UPDATEREDIRECTREF",
                                                    "VERSION-CONTROL"});

/// Where a pasted URL's query or fragment starts, or its end.
std::size_t query_start(Text text) {
  return std::min({text.find('?'), text.find('#'), text.size()});
}

/// Calls `visit` with each method that `text` lists. False if it lists anything else.
bool each_method(Text text, const auto& visit) {
  for (auto start = text.begin(); start != text.end();) {
    const auto end =
        std::find_if(start, text.end(), [](char c) { return c == ' ' || c == ',' || c == '\t'; });
    if (end != start) {
      const auto known = std::ranges::find_if(known_methods, [&](Text method) {
        return sys::equals_ignoring_case(method, Text(start, end));
      });
      if (known == known_methods.end()) return false;
      visit(*known);
    }
    start = end == text.end() ? end : end + 1;
  }
  return true;
}

/// A misspelt method in a deny would deny nothing, so only known ones pass.
std::vector<std::string> parse_methods(Text text) {
  std::vector<std::string> methods;
  const bool are_known = each_method(text, [&](Text method) {
    if (std::ranges::count(methods, method) == 0) methods.emplace_back(method);
  });
  if (!are_known) {
    throw Error("the words before the last space are not HTTP methods",
                "give one destination to a rule, such as \"GET,HEAD example.com/a%20b\"");
  }
  return methods;
}

bool are_methods(Text word) {
  return each_method(word, [](Text) {});
}

/// As `find_first_of(" \t")`, which calls the C library for each character.
std::size_t next_blank(Text text, std::size_t from) {
  return std::min(text.find(' ', from), text.find('\t', from));
}

/// Takes the words after the destination off `text`. A host may be called "tool" too, so the
/// destination is the first word that is no method.
std::vector<std::string> take_operations(Text& text) {
  std::size_t end = next_blank(text, 0);
  for (std::size_t start = 0; end != Text::npos && are_methods(text.substr(start, end - start));) {
    start = end + 1;
    end = next_blank(text, start);
  }
  if (end == Text::npos) return {};
  const Text first = sys::trim(text.substr(end));
  const bool has_host = text.substr(0, end).find_first_of(".:/") != Text::npos;
  if (!api_of(first) && !(has_host && first.find(':') != Text::npos)) return {};
  std::string words(text.substr(end));
  std::ranges::replace(words, '\t', ' ');
  text = text.substr(0, end);
  std::vector<std::string> operations;
  for (const Text word : sys::split(words, ' ')) {
    if (word.empty()) continue;
    operations.push_back(parse_operation(word));
    if (api_of(word) != api_of(operations.front()))
      throw Error("the operations are of different protocols", "write a rule for each protocol");
  }
  return operations;
}

Scheme take_scheme(Text& text) {
  const std::size_t end = text.find("://");
  if (end == Text::npos || text.find('/') < end) return Scheme::any;
  const std::string name = sys::lowercase(text.substr(0, end));
  text.remove_prefix(end + 3);
  if (name == "https" || name == "wss") return Scheme::https;
  if (name == "http" || name == "ws") return Scheme::http;
  if (name == "tcp") return Scheme::tcp;
  if (name == "udp") return Scheme::udp;
  throw Error(fmt::format("{}:// is not a scheme of rules", name),
              "other protocols are tunnelled: write tcp://HOST:PORT");
}

Authority parse_authority(Text text) {
  if (text.find('@') != Text::npos) {
    throw Error("a rule takes no user name or password",
                "leave out the part up to @; for git over ssh write tcp://HOST:22");
  }
  if (api_of(text) && !Authority::parse(text))
    throw Error("an operation needs a destination before it", "write HOST[/PATH] KIND:PATTERN");
  if (text.find('*') != Text::npos) {
    throw Error("the only wildcard in a host is a leading \"*.\"",
                "write *.example.org, or use the mode \"all\" for every public host");
  }
  if (text.starts_with('.') && Authority::parse(text.substr(1))) {
    throw Error(
        "a host does not start with a dot",
        fmt::format("write *{} for the names below it, and {} for itself", text, text.substr(1)));
  }
  if (const auto address = Address::parse(text)) return {Host(*address), std::nullopt};
  if (auto authority = Authority::parse(text)) return std::move(*authority);
  if (text.find(':') != Text::npos && Host::parse(text.substr(0, text.rfind(':')))) {
    throw Error("the port is not a number from 1 to 65535", std::string(grammar));
  }
  throw Error("the host is not a name or an address", std::string(grammar));
}

/// The bare "/" of a pasted URL means the whole site.
std::string parse_path(Text text) {
  if (text.empty() || text == "/" || text == "/**") return {};
  std::string path = spell_path(text, Stars::wildcards);
  for (const Text segment : sys::split(path, '/')) {
    if (segment == "." || segment == "..") {
      throw Error("the path has a . or .. segment", "write the path that it stands for");
    }
  }
  if (path.size() > limits::pattern_bytes) {
    throw Error(fmt::format("the path is longer than {} bytes", limits::pattern_bytes),
                "shorten it with * or **");
  }
  return path;
}

std::string with_braces_escaped(Text path) {
  std::string result;
  for (const char c : path) result += c == '{' ? "%7B" : c == '}' ? "%7D" : Text(&c, 1);
  return result;
}

void refuse_range(Text text) {
  if (text.find('/') != Text::npos && AddressRange::parse(text)) {
    throw Error("this reads as an address range, which a rule cannot hold",
                "grant ranges in \"network.private\"; for a path, write the port or the scheme");
  }
}

void check_parts_agree(const Rule& rule) {
  const bool tunnel = rule.scheme == Scheme::tcp || rule.scheme == Scheme::udp;
  if (tunnel && (!rule.methods.empty() || !rule.path.empty() || !rule.operations.empty())) {
    throw Error(
        "tcp:// and udp:// are not inspected, so they take no methods or path, and no operation",
        "leave those out, or leave out the scheme");
  }
  if (!rule.operations.empty() && api_of(rule.operations[0]) == Api::git && !rule.methods.empty() &&
      std::ranges::count(rule.methods, "POST") == 0) {
    throw Error("git pushes with POST", "leave out the methods");
  }
  // `OperationRules` makes longer patterns of it.
  if (!rule.operations.empty() && rule.path.size() > limits::pattern_bytes / 2) {
    throw Error(fmt::format("the path before an operation is longer than {} bytes",
                            limits::pattern_bytes / 2),
                "shorten it with * or **");
  }
  if (rule.scheme == Scheme::udp && !rule.host.address()) {
    throw Error("udp:// takes an address, not a name", "write udp://ADDRESS:PORT");
  }
  if (rule.subdomains && rule.host.address()) {
    throw Error("an address has no subdomains", "leave out \"*.\"");
  }
}

}  // namespace

Rule Rule::parse(Text text) {
  text = sys::trim(text);
  if (text.empty()) throw Error("the rule is empty", std::string(grammar));
  std::vector<std::string> operations = take_operations(text);
  const std::size_t start = std::max(text.rfind(' ') + 1, text.rfind('\t') + 1);
  std::vector<std::string> methods = parse_methods(text.substr(0, start));
  Text rest = text.substr(start);
  refuse_range(rest);
  const Scheme scheme = take_scheme(rest);
  const bool subdomains = rest.starts_with("*.");
  if (subdomains) rest.remove_prefix(2);
  rest = rest.substr(0, query_start(rest));
  const std::size_t path_start = std::min(rest.find('/'), rest.size());
  Authority authority = parse_authority(rest.substr(0, path_start));
  Rule rule{.host = std::move(authority.host),
            .subdomains = subdomains,
            .scheme = scheme,
            .port = authority.port,
            .methods = std::move(methods),
            .path = parse_path(rest.substr(path_start)),
            .operations = std::move(operations),
            // A pasted query may hold a token, and the text goes into the log.
            .text = std::string(text.substr(0, query_start(text)))};
  for (const std::string& operation : rule.operations) (rule.text += ' ') += operation;
  check_parts_agree(rule);
  // An empty port or query may have hidden it, and the rule is saved without those.
  if (scheme == Scheme::any && !rule.port && rule.host.address())
    refuse_range(rule.host.url_text() + rule.path);
  return rule;
}

bool Rule::covers(const Host& other) const {
  if (!subdomains) return host == other;
  const std::string& name = other.text();
  const std::size_t size = host.text().size();
  return !other.address() && name.size() > size && name.ends_with(host.text()) &&
         name[name.size() - size - 1] == '.';
}

std::string Rule::example_path() const {
  if (operations.empty() || api_of(operations[0]) != Api::git || path.ends_with(push_endpoint))
    return path.empty() ? "/" : path;
  return path.substr(0, path.find_last_not_of('/') + 1).append(push_endpoint);
}

std::string Rule::canonical() const {
  return fmt::format("{}{}{}", destination(), operations.empty() ? "" : " ",
                     fmt::join(operations, " "));
}

std::string Rule::destination() const {
  constexpr std::array schemes = {"", "http://", "https://", "tcp://", "udp://"};
  return fmt::format("{}{}{}{}{}{}{}", fmt::join(methods, ","), methods.empty() ? "" : " ",
                     schemes[static_cast<std::size_t>(scheme)], subdomains ? "*." : "",
                     host.url_text(), port ? fmt::format(":{}", *port) : "",
                     with_braces_escaped(path));
}

}  // namespace devbox::config
