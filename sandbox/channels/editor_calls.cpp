#include "sandbox/channels/editor_calls.hpp"

#include <fmt/core.h>

#include "config/agents/syntax.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

using config::Json;
using config::json_string;

/// Open requests, and open diffs.
constexpr std::size_t most_open = 64;

/// An empty object for text that is no message.
Json parse(std::string message) try {
  return config::parse_settings("message", std::move(message));
} catch (const sys::Error&) {
  return {Json::Kind::object};
}

const Json& member(const Json& object, std::string_view name) {
  static const Json nothing;
  const Json* found = object.find(name);
  return found != nullptr ? *found : nothing;
}

/// As JSON; empty for a notification.
std::string id_of(const Json& message) {
  const Json& id = member(message, "id");
  const bool fits = id.kind == Json::Kind::number || id.kind == Json::Kind::string;
  return fits && id.text.size() < 256 ? id.dump() : "";
}

std::string result(const std::string& id, std::string_view value) {
  return fmt::format(R"({{"jsonrpc": "2.0", "id": {}, "result": {}}})", id, value);
}

std::string refusal(const std::string& id) {
  return fmt::format(R"({{"jsonrpc": "2.0", "id": {}, "error": {{"code": -32601, "message": )"
                     R"("devbox passes only diffs of the project's unmasked files"}}}})",
                     id);
}

bool is_offered(const std::string& tool) {
  return tool == "openDiff" || tool == "close_tab" || tool == "closeAllDiffTabs";
}

}  // namespace

std::string EditorCalls::vet_call(const Json& call) {
  const std::string tool = text_of(call, "name");
  const Json& given = member(call, "arguments");
  const std::string tab = text_of(given, "tab_name");
  std::string arguments;
  if (tool == "openDiff") {
    const std::string path = text_of(given, "old_file_path");
    if (path != text_of(given, "new_file_path") || look_(path) == File::withheld ||
        tabs_.size() >= most_open || tab.size() > 1024) {
      return {};
    }
    tabs_.insert(tab);
    arguments = fmt::format(
        R"("old_file_path": {0}, "new_file_path": {0}, "new_file_contents": {1}, "tab_name": {2})",
        json_string(path), json_string(text_of(given, "new_file_contents")), json_string(tab));
  } else if (tool == "close_tab" && tabs_.erase(tab) > 0) {
    arguments = R"("tab_name": )" + json_string(tab);
  } else if (tool != "closeAllDiffTabs") {
    return {};
  }
  return fmt::format(R"({{"name": "{}", "arguments": {{{}}}}})", tool, arguments);
}

EditorCalls::Step EditorCalls::from_agent(std::string message) {
  const Json request = parse(std::move(message));
  const std::string method = text_of(request, "method");
  const std::string id = id_of(request);
  if (method == "notifications/initialized")
    return {R"({"jsonrpc": "2.0", "method": "notifications/initialized"})"};
  if (id.empty() || method.empty()) return {};
  if (method == "ping") return {.reply = result(id, "{}")};
  if (methods_.size() >= most_open || methods_.contains(id)) return {.reply = refusal(id)};

  const Json& given = member(request, "params");
  std::string parameters;
  if (method == "initialize") {
    parameters = fmt::format(R"({{"protocolVersion": {}, "capabilities": {{}}, )"
                             R"("clientInfo": {{"name": "claude-code", "version": {}}}}})",
                             json_string(text_of(given, "protocolVersion")),
                             json_string(text_of(member(given, "clientInfo"), "version")));
  }
  if (method == "tools/list") parameters = "{}";
  if (method == "tools/call") parameters = vet_call(given);
  if (parameters.empty()) return {.reply = refusal(id)};
  methods_[id] = method;
  return {fmt::format(R"({{"jsonrpc": "2.0", "id": {}, "method": "{}", "params": {}}})", id, method,
                      parameters)};
}

EditorCalls::Step EditorCalls::from_editor(std::string message) {
  Json content = parse(std::move(message));
  const std::string method = text_of(content, "method");
  const std::string id = id_of(content);
  if (!method.empty() && !id.empty())
    return {.reply = method == "ping" ? result(id, "{}") : refusal(id)};
  if (method == "selection_changed" || method == "at_mentioned") {
    if (look_(text_of(member(content, "params"), "filePath")) == File::shared)
      return {content.dump()};
    // An earlier selection must not linger.
    if (method == "at_mentioned") return {};
    return {R"({"jsonrpc": "2.0", "method": "selection_changed", "params": {"text": ""}})"};
  }
  const auto asked = methods_.extract(id);
  if (!asked) return {};
  if (Json* answer = find_member(content, "result"); answer && answer->kind == Json::Kind::object) {
    if (asked.mapped() == "initialize") {
      ensure_member(*answer, "capabilities", Json::Kind::object).items = {
          {.kind = Json::Kind::object, .name = "tools"}};
    }
    if (Json* tools = find_member(*answer, "tools"))
      std::erase_if(tools->items,
                    [](const Json& tool) { return !is_offered(text_of(tool, "name")); });
  }
  return {content.dump()};
}

}  // namespace devbox::sandbox
