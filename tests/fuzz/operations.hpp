#pragma once

#include "config/policy/rule.hpp"
#include "proxy/operations/request.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {

/// Reads a request, and checks that a rule can name each of its operations.
inline proxy::operations::Findings read_as(config::Api api, const proxy::Head& head,
                                           std::string_view body) {
  config::ApiSet apis;
  apis.add(api);
  auto found = proxy::operations::read_request(apis, head, body);
  require(found.read.has(api) == found.problem.empty());
  for (const std::string_view word : found.operations().significant()) {
    const config::Rule rule = config::Rule::parse("a.test " + std::string(word));
    require(rule.operations.size() == 1 && config::api_of(word) == api);
    require(config::OperationPattern(rule.operations[0], false).matches(word));
  }
  return found;
}

}  // namespace devbox::fuzz
