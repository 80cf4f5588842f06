#include "proxy/operations/github.hpp"

#include <algorithm>

#include "config/limits.hpp"
#include "proxy/operations/findings.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

using Text = std::string_view;

/// Bounds the work for each field, of which a request can have thousands.
constexpr std::size_t most_variables = 64;
constexpr std::size_t longest_argument = 1024;

/// In lower case. Empty unless the argument is surely that string.
std::string argument(const RootField& field, Text name, const Outline* variables) {
  if (std::ranges::count(field.arguments, name, &Argument::name) != 1) return {};
  const Argument& given = *std::ranges::find(field.arguments, name, &Argument::name);
  Text text = given.text;
  if (!given.variable.empty() && variables != nullptr &&
      variables->items.size() <= most_variables &&
      std::ranges::all_of(variables->items, [](const Outline& variable) {
        return variable.name.size() <= config::limits::operation_name_bytes;
      })) {
    const Outline* value = variables->find(given.variable);
    if (value != nullptr && value->kind == Outline::Kind::string) text = value->text;
  }
  return text.size() <= longest_argument ? sys::lowercase(text) : "";
}

bool is_name(Text text) {
  constexpr std::size_t longest = 100;
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == Text::npos;
}

std::string repository(Text owner, Text name) {
  return is_name(owner) && is_name(name) ? std::string(owner).append("/").append(name) : "";
}

/// A search has one repository if a single `repo:` stands outside all quotes and brackets, and
/// nothing adds to it or negates it.
std::string searched_repository(const std::string& query) {
  const auto has = [&](Text word) { return query.find(word) != Text::npos; };
  const std::size_t at = query.find("repo:");
  if (at == Text::npos || at != query.rfind("repo:") || (at > 0 && query[at - 1] != ' ') ||
      has("org:") || has("user:") || has("owner:") || has("\\")) {
    return {};
  }
  int depth = 0;
  bool quoted = false;
  std::string outside;
  for (std::size_t i = 0; i < query.size(); ++i) {
    if (query[i] == '"') quoted = !quoted;
    if (!quoted) depth += query[i] == '(' ? 1 : query[i] == ')' ? -1 : 0;
    const bool is_outside = !quoted && depth == 0;
    if (depth < 0 || (i == at && !is_outside)) return {};
    outside += is_outside && query[i] > ' ' && query[i] != ')' && query[i] != '"' ? query[i] : ' ';
  }
  const auto words = sys::split(outside, ' ');
  if (std::ranges::count(words, "or") + std::ranges::count(words, "not") > 0) return {};
  Text rest = Text(query).substr(at + Text("repo:").size());
  const auto parts = sys::split(config::take_word(rest), '/');
  return parts.size() == 2 ? repository(parts[0], parts[1]) : "";
}

}  // namespace

std::string github_subject(const RootField& field, const Outline* variables) {
  if (field.type != "query") return {};
  if (field.name == "viewer") return field.is_flat ? "profile" : "";
  if (field.name == "search") return searched_repository(argument(field, "query", variables));
  if (field.name != "repository") return {};
  return repository(argument(field, "owner", variables), argument(field, "name", variables));
}

}  // namespace devbox::proxy::operations
