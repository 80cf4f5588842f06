#include "proxy/method.hpp"

#include <algorithm>
#include <array>

#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

bool replaces_method(std::string_view name) {
  if (name.empty() || sys::to_lower(name[0]) != 'x') return false;
  static constexpr auto names = std::to_array<std::string_view>(
      {"x-http-method-override", "x-http-method", "x-method-override"});
  // CGI and its heirs read an underscore as a hyphen.
  const auto same = [](char given, char known) {
    return sys::to_lower(given) == known || (given == '_' && known == '-');
  };
  return std::ranges::any_of(
      names, [&](std::string_view known) { return std::ranges::equal(name, known, same); });
}

enum class Fate { allowed, unknown, denied };

}  // namespace

Result<std::string_view> method_to_judge(const Head& request, const Destination& destination,
                                         const config::NetworkPolicy& policy) {
  std::string_view other;
  for (const Field field : request.fields) {
    if (!replaces_method(field.name)) continue;
    if (field.value.find(',') != field.value.npos || (!other.empty() && other != field.value)) {
      return bad_request("the request's fields name more than one method");
    }
    other = field.value;
  }
  const auto fate_of = [&](std::string_view method) {
    const config::Verdict verdict = policy.judge(
        {destination.protocol, destination.host, destination.port, method, request.target});
    if (verdict.allowed) return Fate::allowed;
    return verdict.reason == config::Reason::no_rule ? Fate::unknown : Fate::denied;
  };
  const std::string_view written = request.method;
  return !other.empty() && fate_of(other) > fate_of(written) ? other : written;
}

}  // namespace devbox::proxy
