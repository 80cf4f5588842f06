#include "config/policy/operation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;
using sys::Error;

struct Kind {
  Text name;
  Api api;
  Text example;
};

constexpr std::array kinds{
    Kind{"tool", Api::mcp, "list_*"},       Kind{"mcp", Api::mcp, "resources/read"},
    Kind{"graphql", Api::graphql, "query"}, Kind{"push", Api::git, "agent/*"},
    Kind{"delete", Api::git, "agent/*"},    Kind{"push-option", Api::git, "ci.skip"}};

/// In a pattern, these are someone's guess at a wildcard, a list or a quotation.
constexpr Text reserved = ",?{}[]|()\"'";
constexpr Text branches = "refs/heads/";

/// Opening and keeping a session, listing what a server has, and following a call that was allowed.
constexpr auto mcp_handshake = std::to_array<Text>(
    {"initialize", "server/discover", "ping", "logging/setLevel", "subscriptions/listen",
     "tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/get",
     "tasks/result", "tasks/update", "tasks/cancel"});

Text before(Text text, char mark) { return text.substr(0, text.find(mark)); }

Text after(Text text, char mark) {
  return text.substr(std::min(before(text, mark).size() + 1, text.size()));
}

const Kind* kind_of(Text word) {
  const Text name = before(word, ':');
  const auto* found = std::ranges::find_if(
      kinds, [&](const Kind& kind) { return sys::equals_ignoring_case(kind.name, name); });
  return found == kinds.end() || name.size() == word.size() ? nullptr : found;
}

bool names_ref(Text kind) { return kind == "push" || kind == "delete"; }

/// A branch that is itself called "refs/..." keeps its whole name.
Text short_ref(Text ref) {
  const bool is_branch = ref.starts_with(branches) && ref.size() > branches.size();
  return is_branch && !ref.substr(branches.size()).starts_with("refs/")
             ? ref.substr(branches.size())
             : ref;
}

void append_escaped(std::string& word, char c) {
  if (c > ' ' && c < 0x7f && Text("%*#").find(c) == Text::npos && reserved.find(c) == Text::npos) {
    word += c;
  } else {
    word += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
}

std::string spell_pattern(Text pattern) {
  std::string spelled;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const auto byte = pattern[at] == '%' && at + 2 < pattern.size()
                          ? sys::parse_number(pattern.substr(at + 1, 2), 16)
                          : std::nullopt;
    if (pattern[at] != '*') {
      append_escaped(spelled, byte ? static_cast<char>(*byte) : pattern[at]);
    } else if (!spelled.ends_with('*')) {
      spelled += '*';
    }
    if (byte) at += 2;
  }
  return spelled;
}

/// `TYPE[.FIELD[/SUBJECT]]`. A misspelt type in a deny would deny nothing.
std::string spell_field(Text pattern) {
  const std::string type = sys::lowercase(before(pattern, '.'));
  const Text field = before(after(pattern, '.'), '/');
  if ((type != "query" && type != "mutation" && type != "subscription" && type != "*") ||
      (field.empty() && type.size() < pattern.size()) || field.find('.') != Text::npos) {
    throw Error("graphql: takes query, mutation or subscription, and at most one root field",
                "write graphql:query or graphql:mutation.createIssue");
  }
  const Text subject = after(pattern, '/');
  return fmt::format("{}{}{}{}{}", type, field.empty() ? "" : ".", field,
                     subject.empty() ? "" : "/", spell_pattern(sys::lowercase(subject)));
}

Glob glob_of(Text pattern, bool broad) {
  std::string crossing;
  for (const char& c : pattern) crossing += c == '*' ? "**" : Text(&c, 1);
  // To a Glob, "/**" may also stand for nothing, and "agent/*" must not match "agent".
  std::ranges::replace(crossing, '/', ' ');
  return Glob(crossing, broad ? Glob::Case::ignored : Glob::Case::exact);
}

bool glob_matches(const Glob& glob, Text name) {
  if (name.find('/') == Text::npos) return glob.matches(name);
  std::string flat(name);
  std::ranges::replace(flat, '/', ' ');
  return glob.matches(flat);
}

}  // namespace

Text name(Api api) {
  return std::array{"MCP", "GraphQL", "a git push"}[static_cast<std::size_t>(api)];
}

Operations Operations::named(Text words, Text method) {
  Operations operations{words};
  if (words.ends_with("…")) return operations;  // The log has cut them.
  for (const Api api : all_apis) {
    if (method == "GET" || method == "HEAD") operations.read.add(api);
  }
  while (!words.empty()) {
    if (const auto api = api_of(take_word(words))) operations.read.add(*api);
  }
  return operations;
}

std::vector<Text> Operations::significant() const {
  std::vector<Text> found;
  for (Text rest = words; !rest.empty();) {
    const Text word = take_word(rest);
    if (const auto api = api_of(word); api && read.has(*api) && !is_handshake(word))
      found.push_back(word);
  }
  return found;
}

Text take_word(Text& words) {
  const Text word = before(words, ' ');
  words = after(words, ' ');
  return word;
}

std::optional<Api> api_of(Text word) {
  const Kind* kind = kind_of(word);
  return kind != nullptr ? std::optional(kind->api) : std::nullopt;
}

bool is_handshake(Text word) {
  const Text name = after(word, ':');
  if (name.starts_with('(')) return true;
  if (word.starts_with("graphql:")) return after(name, '.') == "__typename";
  return word.starts_with("mcp:") &&
         (name.starts_with("notifications/") || std::ranges::count(mcp_handshake, name) > 0);
}

std::string operation_word(Text kind, Text name) {
  std::string word(kind);
  word += ':';
  for (const char c : names_ref(kind) ? short_ref(name) : name) append_escaped(word, c);
  return word;
}

std::string parse_operation(Text text) {
  const Kind* kind = kind_of(text);
  if (kind == nullptr) {
    throw Error("a word after the destination is not KIND:PATTERN",
                "the kinds are tool:, mcp:, graphql:, push:, delete: and push-option:");
  }
  const Text written = after(text, ':');
  const std::string example = fmt::format("{}:{}", kind->name, kind->example);
  if (written.empty())
    throw Error(fmt::format("{}: has no pattern", kind->name), "write it like " + example);
  if (written.find_first_of(reserved) != Text::npos) {
    throw Error("the only wildcard in an operation is *",
                fmt::format("write one word for each name, like {0}:a {0}:b", kind->name));
  }
  std::string pattern = spell_pattern(written);
  if (kind->api == Api::graphql) pattern = spell_field(pattern);
  // In a deny, a bare "*" would cover tags too.
  if (names_ref(kind->name) && !short_ref(pattern).starts_with('*'))
    pattern = std::string(short_ref(pattern));
  if (kind->name == "mcp" && sys::equals_ignoring_case(pattern, "tools/call"))
    throw Error("calls are named by their tool", "write tool:*");
  if (pattern.size() + std::ranges::count(pattern, '*') > limits::pattern_bytes) {
    throw Error(fmt::format("the operation is longer than {} bytes", limits::pattern_bytes),
                "shorten it with *");
  }
  return fmt::format("{}:{}", kind->name, pattern);
}

OperationPattern::OperationPattern(Text canonical, bool broad)
    : kind_(before(canonical, ':')),
      broad_(broad),
      names_whole_ref_(after(canonical, ':').starts_with("refs/")),
      name_(glob_of(kind_ == "graphql" ? before(after(canonical, ':'), '/') : after(canonical, ':'),
                    broad)) {
  if (kind_ == "graphql" && !after(canonical, '/').empty())
    subject_ = glob_of(after(canonical, '/'), broad);
}

bool OperationPattern::matches(Text word) const {
  const Text kind = before(word, ':');
  const Text name = after(word, ':');
  if (kind != kind_ && !(broad_ && kind_ == "push" && kind == "delete")) return false;
  if (name.starts_with('(')) return false;
  if (names_ref(kind)) return matches_ref(name);
  return kind == "graphql" ? matches_field(name) : glob_matches(name_, name);
}

bool OperationPattern::matches_ref(Text ref) const {
  const bool is_whole = ref.starts_with("refs/");
  if (names_whole_ref_)
    return glob_matches(name_, fmt::format("{}{}", is_whole ? "" : branches, ref));
  // A tag often starts a release, so allowing every branch leaves tags out.
  return (broad_ || !is_whole) && glob_matches(name_, ref);
}

bool OperationPattern::matches_field(Text field) const {
  if (!name_.matches(before(field, '/')) && !name_.matches(before(field, '.'))) return false;
  const Text subject = after(field, '/');
  return !subject_ || (subject.empty() ? broad_ : glob_matches(*subject_, subject));
}

}  // namespace devbox::config
