#include "proxy/operations/refusal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/json.hpp"
#include "proxy/operations/git_push.hpp"
#include "proxy/operations/mcp.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

constexpr std::string_view json_type = "application/json";

std::string as_body(const std::vector<std::string>& answers, bool is_batch) {
  return is_batch ? fmt::format("[{}]\n", fmt::join(answers, ",")) : answers.front() + '\n';
}

std::string message_of(const Failure& failure, std::string_view joint) {
  return fmt::format("devbox: {}{}{}", sys::printable(failure.detail),
                     failure.remedy.empty() ? "" : joint, sys::printable(failure.remedy));
}

/// A 403 would send an MCP client off to log in again.
OwnReply rpc_errors(const Head& request, const Findings& found, const Failure& failure) {
  const std::string message = config::json_string(message_of(failure, " "));
  std::vector<std::string> answers;
  answers.reserve(found.ids.size());
  for (const std::string& id : found.ids) {
    answers.push_back(fmt::format(
        R"({{"jsonrpc":"2.0","id":{},"error":{{"code":403,"message":{},"data":{{"reason":"{}"}}}}}})",
        id, message, failure.reason));
  }
  return {accepts_events(request) ? 200 : 403, json_type, as_body(answers, found.is_batch)};
}

std::string graphql_error(std::string_view message, std::string_view code) {
  return fmt::format(R"({{"errors":[{{"message":{},"extensions":{{"code":"{}"}}}}]}})",
                     config::json_string(message), code);
}

}  // namespace

std::optional<OwnReply> refusal_for(const Head& request, const Findings& found,
                                    const Failure& failure) {
  // The message is repeated for each request of a batch.
  constexpr std::size_t most_answers = 64;
  if (failure.status != 403 || found.ids.size() + found.documents > most_answers)
    return std::nullopt;
  // A client of automatic persisted queries then sends the document.
  if (found.lacks_document && failure.reason == "unreadable_operation")
    return OwnReply{200, json_type,
                    graphql_error("PersistedQueryNotFound", "PERSISTED_QUERY_NOT_FOUND")};
  if (found.operations().significant().empty()) return std::nullopt;
  if (found.wants_report) {
    return OwnReply{
        200, "application/x-git-receive-pack-result",
        push_rejection(found, message_of(failure, "\n") + '\n', "devbox: " + failure.reason)};
  }
  if (!found.ids.empty()) return rpc_errors(request, found, failure);
  if (found.documents == 0) return std::nullopt;
  const std::vector errors(found.documents,
                           graphql_error(message_of(failure, " "), failure.reason));
  return OwnReply{403, json_type, as_body(errors, found.is_batch)};
}

}  // namespace devbox::proxy::operations
