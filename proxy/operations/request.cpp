#include "proxy/operations/request.hpp"

#include <fmt/core.h>

#include "proxy/encoding/form.hpp"
#include "proxy/operations/content.hpp"
#include "proxy/operations/git_push.hpp"
#include "proxy/operations/graphql.hpp"
#include "proxy/operations/mcp.hpp"

namespace devbox::proxy::operations {

using config::Api;

std::optional<Api> apparent_api(const Head& head) {
  if (head.target.ends_with("git-receive-pack")) return Api::git;
  const std::string_view path = path_of(head.target);
  if (path.ends_with("/graphql") || path.ends_with("/graphql/")) return Api::graphql;
  if (path.ends_with("/mcp") || path.ends_with("/mcp/") || head.fields.find("MCP-Protocol-Version"))
    return Api::mcp;
  return std::nullopt;
}

Findings read_request(config::ApiSet apis, const Head& head, std::string_view body) {
  Findings all;
  std::string problem;
  for (const Api api : config::all_apis) {
    if (!apis.has(api)) continue;
    Findings found;
    try {
      if (head.websocket) throw Unreadable("a WebSocket would hide its messages");
      if (!body.empty() && is_encoded(head)) throw Unreadable("it is compressed");
      (api == Api::mcp       ? read_mcp
       : api == Api::graphql ? read_graphql
                             : read_push)(head, body, found);
      found.words.add_all(all.words);
      found.read = all.read;
      found.read.add(api);
      all = std::move(found);
    } catch (const Unreadable& error) {
      problem = fmt::format("It cannot be read as {}: {}", name(api), error.what());
      all.lacks_document = found.lacks_document && !found.is_batch;
    }
  }
  all.problem = std::move(problem);
  return all;
}

}  // namespace devbox::proxy::operations
