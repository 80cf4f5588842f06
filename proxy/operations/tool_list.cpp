#include "proxy/operations/tool_list.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "config/json.hpp"
#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {

using config::Json;
using Text = std::string_view;

std::string ToolListEditor::feed(Text bytes) {
  std::string passed;
  while (!bytes.empty()) {
    const std::size_t end = format_ == Format::events ? event_end(bytes) : Text::npos;
    const Text piece = bytes.substr(0, end);
    bytes.remove_prefix(piece.size());
    held_ += piece;
    too_large_ = too_large_ || held_.size() > config::limits::tool_list_bytes;
    if (too_large_) passed += std::exchange(held_, {});
    if (end == Text::npos) break;
    passed += edited_event(std::exchange(held_, {}));
    too_large_ = false;
  }
  return passed;
}

// A client drops an event that has no end.
std::string ToolListEditor::finish() {
  std::string rest = std::exchange(held_, {});
  return format_ == Format::json ? edited_json(std::move(rest)) : rest;
}

// A line ends in CR, LF or both, and an event in an empty line (HTML, 9.2.6).
std::size_t ToolListEditor::event_end(Text bytes) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (std::exchange(after_return_, c == '\r') && c == '\n') {
      if (at == 0 && held_.empty() && !too_large_) return 1;  // The rest of the last event's end.
      continue;
    }
    const bool ends_line = c == '\r' || c == '\n';
    if (std::exchange(at_line_start_, ends_line) && ends_line) return at + 1;
  }
  return Text::npos;
}

std::string ToolListEditor::edited_event(std::string event) const {
  if (event.find("\"tools\"") == Text::npos) return event;
  constexpr Text field = "data:";
  std::string data;
  std::string edited;
  for (Text rest = event; !rest.empty();) {
    const Text line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.starts_with(field)) {
      data.append(line.substr(field.size())) += '\n';
    } else if (!line.empty()) {
      edited.append(line) += '\n';
    }
  }
  const std::string kept = edited_json(data);
  if (kept == data) return event;
  for (const Text line : sys::split(sys::trim(kept), '\n'))
    edited.append("data: ").append(line) += '\n';
  // The line feed of a final CRLF comes by itself, and must find its CR.
  edited.back() = event.back();
  return edited + event.back();
}

std::string ToolListEditor::edited_json(std::string text) const try {
  const config::Document document("", text);
  const Json& root = document.root();
  std::string edited;
  std::size_t copied = 0;
  for (const Json& message :
       root.kind == Json::Kind::array ? std::span(root.items) : std::span(&root, 1)) {
    const Json* result = message.find("result");
    const Json* tools = result != nullptr ? result->find("tools") : nullptr;
    if (tools == nullptr || tools->kind != Json::Kind::array) continue;
    std::string kept;
    bool has_lost = false;
    for (const Json& tool : tools->items) {
      if (const Json* name = tool.find("name"); name != nullptr && !keeps_(name->text)) {
        has_lost = true;
      } else {
        kept.append(kept.empty() ? "" : ",").append(text, tool.begin, tool.end - tool.begin);
      }
    }
    if (!has_lost) continue;
    edited.append(text, copied, tools->begin - copied).append("[").append(kept).append("]");
    copied = tools->end;
  }
  return edited.append(text, copied);
} catch (const sys::Error&) {
  return text;
}

}  // namespace devbox::proxy::operations
