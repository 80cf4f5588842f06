// An MCP server's reply.
#include "proxy/operations/tool_list.hpp"

#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using proxy::operations::ToolListEditor;

std::string passed(ToolListEditor::Format format, std::string_view reply, std::size_t piece,
                   bool keeps_all) {
  ToolListEditor editor(format, [&](std::string_view tool) { return keeps_all || tool < "l"; });
  std::string all;
  for (std::size_t at = 0; at < reply.size(); at += piece)
    all += editor.feed(reply.substr(at, piece));
  return all + editor.finish();
}

}  // namespace

void examine(std::string_view input) {
  for (const auto format : {ToolListEditor::Format::json, ToolListEditor::Format::events}) {
    require(passed(format, input, 3, true) == input);
    require(passed(format, input, 1, false) == passed(format, input, input.size(), false));
  }
}

}  // namespace devbox::fuzz
