#include "proxy/operations/mcp.hpp"

#include <algorithm>
#include <array>

#include "config/json.hpp"
#include "proxy/operations/content.hpp"
#include "proxy/operations/outline.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

using Kind = Outline::Kind;
using Text = std::string_view;

constexpr Text call_method = "tools/call";

/// A server may trim a name, or end it at a NUL.
const std::string& plain_name(const std::string* name) {
  if (name == nullptr || sys::trim(*name) != *name || sys::printable(*name) != *name)
    throw Unreadable("a method or tool has no name, or one with blanks or control characters");
  return *name;
}

/// Gateways route by these fields, and leave the body to the server.
void check_field(const Head& head, Text field, Text in_body) {
  constexpr Text start = "=?base64?";
  constexpr Text end = "?=";
  const auto value = only_field(head, field);
  if (!value || *value == in_body) return;
  const bool is_encoded = value->starts_with(start) && value->substr(start.size()).ends_with(end);
  if (!is_encoded || sys::from_base64(value->substr(
                         start.size(), value->size() - start.size() - end.size())) != in_body) {
    throw Unreadable(std::string(field) + " and the body disagree");
  }
}

/// With other members it could pass for a message here, and be something else to the server.
void check_members(const Outline& message) {
  constexpr std::array<Text, 6> known{"jsonrpc", "id", "method", "params", "result", "error"};
  const auto is_known = [&](const Outline& member) {
    return std::ranges::count(known, member.name) > 0;
  };
  if (message.kind != Kind::object || !std::ranges::all_of(message.items, is_known))
    throw Unreadable("its body is not a JSON-RPC message");
}

void read_message(const Head& head, const Outline& message, Findings& found) {
  check_members(message);
  const std::string* named = message.find_text("method");
  if (named == nullptr) {
    if (message.find("result") == nullptr && message.find("error") == nullptr)
      throw Unreadable("its body is not a JSON-RPC message");
    check_field(head, "Mcp-Method", "");
    return found.words.add_step("mcp:(response)");
  }
  const std::string& method = plain_name(named);
  check_field(head, "Mcp-Method", method);
  if (const Outline* id = message.find("id")) {
    if (id->kind == Kind::string) found.ids.push_back(config::json_string(id->text));
    if (id->kind == Kind::number) found.ids.push_back(id->text);
  }
  if (method != call_method) {
    if (folded(method) == folded(call_method) || method.find("..") != Text::npos)
      throw Unreadable("its method has an unusual spelling");
    return found.words.add("mcp", method);
  }
  const Outline* parameters = message.find("params");
  const std::string& tool =
      plain_name(parameters != nullptr ? parameters->find_text("name") : nullptr);
  check_field(head, "Mcp-Name", tool);
  found.words.add("tool", tool);
}

}  // namespace

bool accepts_events(const Head& head) {
  return sys::lowercase(head.fields.find("Accept").value_or("")).find("text/event-stream") !=
         Text::npos;
}

void read_mcp(const Head& head, Text body, Findings& found) {
  if (body.empty()) {
    check_field(head, "Mcp-Method", "");
    if (head.method == "GET" && accepts_events(head)) found.words.add_step("mcp:(stream)");
    if (head.method == "DELETE" && head.fields.find("Mcp-Session-Id"))
      found.words.add_step("mcp:(close)");
    return;
  }
  if (media_type(head) != "application/json")
    throw Unreadable("its Content-Type is not application/json");
  const Outline root = Outline::of(body, 2);
  found.is_batch = root.kind == Kind::array;
  if (!found.is_batch) return read_message(head, root, found);
  for (const Outline& message : root.items) read_message(head, message, found);
}

}  // namespace devbox::proxy::operations
