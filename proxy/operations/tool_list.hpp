#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace devbox::proxy::operations {

/// Takes tools out of the `tools/list` results in an MCP server's reply, as that streams by. All
/// else passes byte for byte, and so does a message that is malformed or past
/// `limits::tool_list_bytes`: a call of a tool that stays in is refused all the same.
class ToolListEditor {
 public:
  enum class Format { json, events };
  using Keeps = std::function<bool(std::string_view tool)>;

  ToolListEditor(Format format, Keeps keeps) : format_(format), keeps_(std::move(keeps)) {}

  /// Both return what can pass now.
  std::string feed(std::string_view bytes);
  std::string finish();
  std::size_t held_bytes() const { return held_.size(); }

 private:
  /// How many of `bytes` belong to the open event, if they end it.
  std::size_t event_end(std::string_view bytes);
  std::string edited_event(std::string event) const;
  std::string edited_json(std::string text) const;

  Format format_;
  Keeps keeps_;
  std::string held_;
  bool too_large_ = false;  ///< The open message passes as it comes.
  bool at_line_start_ = true;
  bool after_return_ = false;
};

}  // namespace devbox::proxy::operations
