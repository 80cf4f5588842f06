#include "proxy/http/overrides.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "proxy/encoding/form.hpp"
#include "proxy/http/route.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

using Texts = std::vector<std::string_view>;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  // CGI and its heirs read an underscore as a hyphen.
  const auto same = [](char given, char known) {
    return sys::to_lower(given) == known || (given == '_' && known == '-');
  };
  return std::ranges::any_of(
      names, [&](std::string_view known) { return std::ranges::equal(name, known, same); });
}

/// PHP ends a name at a NUL, drops its leading spaces and turns its dots into underscores. To
/// other frameworks `_method[]` is a list, whose first item counts.
bool is_method_parameter(std::string_view written) {
  const std::string decoded = form_decoded(written);
  const std::string_view name =
      sys::trim(std::string_view(decoded).substr(0, decoded.find_first_of("[\0", 0, 2)));
  return name == "_method" || name == ".method";
}

/// Applications also use `_method` for words of their own, which are no override.
void add_methods_in_query(std::string_view target, Texts& methods) {
  static constexpr auto known = std::to_array<std::string_view>(
      {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PURGE", "LINK",
       "UNLINK", "COPY", "MOVE", "MKCOL", "PROPFIND", "PROPPATCH", "LOCK", "UNLOCK"});
  for (std::size_t start = target.find('?'); start != target.npos;) {
    target.remove_prefix(start + 1);
    start = target.find_first_of("&;");
    const std::string_view parameter = target.substr(0, start);
    const std::size_t equals = parameter.find('=');
    if (equals == parameter.npos || !is_method_parameter(parameter.substr(0, equals))) continue;
    const std::string value = form_decoded(parameter.substr(equals + 1));
    for (const std::string_view method : known) {
      const bool is_new = std::ranges::find(methods, method) == methods.end();
      if (is_new && sys::equals_ignoring_case(sys::trim(value), method)) methods.push_back(method);
    }
  }
}

/// The path and query of a field's value, which may be a whole URL or lack its first slash.
std::string target_in(std::string_view value) {
  if (const std::size_t mark = value.find("://"); mark < value.find_first_of("/?")) {
    value.remove_prefix(std::min(value.find_first_of("/?", mark + 3), value.size()));
  }
  return (value.starts_with('/') ? "" : "/") + std::string(value);
}

}  // namespace

Result<std::vector<RequestLine>> overridden_lines(std::string_view method, std::string_view target,
                                                  const Fields& fields) {
  Texts methods;
  std::string path;
  for (const Field field : fields) {
    if (field.value.empty() || !is_one_of(field.name.substr(0, 2), {"x-"})) continue;
    if (is_one_of(field.name, {"x-http-method-override", "x-http-method", "x-method-override"})) {
      if (field.value.find(',') != field.value.npos ||
          (!methods.empty() && methods[0] != field.value)) {
        return bad_request("the request's fields name more than one method");
      }
      methods = {field.value};
    } else if (is_one_of(field.name, {"x-original-url", "x-rewrite-url"})) {
      std::string named = target_in(field.value);
      if (!is_one_target(named) || (!path.empty() && path != named)) {
        return bad_request("the request's fields name a malformed path, or more than one");
      }
      path = std::move(named);
    }
  }
  add_methods_in_query(target, methods);
  add_methods_in_query(path, methods);
  std::vector<RequestLine> lines;
  if (methods.empty() && path.empty()) return lines;

  std::erase(methods, method);
  methods.insert(methods.begin(), method);
  if (path == target) path.clear();
  for (const std::string_view each_target : {target, std::string_view(path)}) {
    if (each_target.empty()) continue;
    for (const std::string_view each_method : methods) {
      lines.push_back({std::string(each_method), std::string(each_target)});
    }
  }
  return lines;
}

const RequestLine& worst_line(std::span<const RequestLine> lines, config::Access access,
                              const config::NetworkPolicy& policy) {
  const RequestLine* unnamed = nullptr;
  for (const RequestLine& line : lines) {
    access.method = line.method;
    access.target = line.target;
    const config::Verdict verdict = policy.evaluate(access);
    if (verdict.allowed) continue;
    if (verdict.reason != config::Reason::no_rule) return line;
    if (unnamed == nullptr) unnamed = &line;
  }
  return unnamed != nullptr ? *unnamed : lines.front();
}

}  // namespace devbox::proxy
