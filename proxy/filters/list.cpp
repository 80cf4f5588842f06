#include "proxy/filters/list.hpp"

#include "proxy/credentials/vault/vault.hpp"
#include "proxy/filters/aws_signing.hpp"
#include "proxy/filters/budget.hpp"
#include "proxy/filters/capture.hpp"
#include "proxy/filters/credentials.hpp"
#include "proxy/filters/operations.hpp"
#include "proxy/filters/package_cache.hpp"
#include "proxy/filters/packages.hpp"
#include "proxy/filters/parameter_secrets.hpp"
#include "proxy/filters/registry_token.hpp"
#include "proxy/filters/token_refresh.hpp"

namespace devbox::proxy {
namespace {

std::unique_ptr<Filter> overrides_filter(Request& request) {
  auto lines = overridden_lines(request.head.method, request.head.target, request.head.fields);
  if (auto* failure = std::get_if<Failure>(&lines)) {
    request.record.fail(std::move(*failure));
  } else {
    request.lines = std::get<0>(std::move(lines));
  }
  return nullptr;
}

}  // namespace

std::vector<HeadFilter> filters_for(const Setup& setup) {
  std::vector<HeadFilter> filters;
  if (setup.log->captures()) filters.push_back(capture_filter);
  if (setup.vault != nullptr) {
    filters.push_back(token_refresh_filter);
    filters.push_back(credentials_filter);
  }
  // After the credentials, which may blank a part of the target.
  filters.push_back(overrides_filter);
  filters.push_back(operations_filter);
  filters.push_back(packages_filter);
  // After the leak guard, and after all that changes a request.
  if (setup.vault != nullptr && setup.vault->goes_beyond_headers()) {
    filters.push_back(parameter_secrets_filter);
    filters.push_back(aws_signing_filter);
  }
  // After all that may refuse a download, or give it a credential.
  if (setup.package_cache.is_on) {
    filters.push_back(registry_token_filter);
    filters.push_back(package_cache_filter);
  }
  // Last, so that it counts what leaves.
  if (!setup.sent_limits.empty()) filters.push_back(budget_filter);
  return filters;
}

}  // namespace devbox::proxy
