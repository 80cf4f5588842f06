#include "audit/redact.hpp"

#include <algorithm>

namespace devbox::audit {
namespace {

constexpr std::size_t longest_name = 32;

/// The "name=" of one query parameter. A bare token has none, nor has base64 with its padding.
std::string_view name_of(std::string_view parameter) {
  const std::size_t equals = parameter.find('=');
  if (equals > longest_name) return {};
  const bool has_value = parameter.find_first_not_of('=', equals) != parameter.npos;
  return has_value ? parameter.substr(0, equals + 1) : std::string_view();
}

}  // namespace

void append_redacted_target(std::string& out, std::string_view target) {
  target = target.substr(0, target.find('#'));
  const std::size_t question = target.find('?');
  std::string_view path = target.substr(0, question);
  if (!path.starts_with('/')) path.remove_prefix(path.rfind('@') + 1);
  out += path;
  if (question == target.npos) return;
  out += '?';
  const std::size_t start = out.size();
  for (std::string_view rest = target.substr(question + 1); !rest.empty();) {
    const std::string_view parameter = rest.substr(0, rest.find('&'));
    const std::string_view name = name_of(parameter);
    if (!name.empty() && out.size() > start) out += '&';
    out += name;
    rest.remove_prefix(std::min(parameter.size() + 1, rest.size()));
  }
}

}  // namespace devbox::audit
