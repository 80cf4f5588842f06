#include "proxy/operations/tool_list.hpp"

#include <doctest/doctest.h>

#include "config/limits.hpp"

namespace devbox::proxy::operations {
namespace {

using Format = ToolListEditor::Format;

constexpr const char* full = R"({"result":{"tools":[{"name":"drop"},{"z":1e0,"name":"a"}],"n":1}})";
constexpr const char* edited = R"({"result":{"tools":[{"z":1e0,"name":"a"}],"n":1}})";

std::string passed(Format format, std::string_view reply, std::size_t piece) {
  ToolListEditor editor(format, [](std::string_view tool) { return tool != "drop"; });
  std::string all;
  for (std::size_t at = 0; at < reply.size(); at += piece)
    all += editor.feed(reply.substr(at, piece));
  return all + editor.finish();
}

TEST_CASE("only the refused tools leave a reply, however it is split") {
  using std::string;
  for (const std::size_t piece : {1, 7, 1000}) {
    CHECK(passed(Format::json, full, piece) == edited);
    CHECK(passed(Format::json, string("[{},") + full + "]", piece) ==
          string("[{},") + edited + "]");
    CHECK(passed(Format::json, "{\"tools\"", piece) == "{\"tools\"");
    CHECK(passed(Format::events, string(": a\n\nid: 1\ndata:") + full + "\n\ndata: b", piece) ==
          string(": a\n\nid: 1\ndata: ") + edited + "\n\ndata: b");
    CHECK(passed(Format::events, string("data: [\r\ndata: ") + full + "]\r\n\r\n:\r\n\r\n",
                 piece) == string("data: [\ndata:  ") + edited + "]\r\r\n:\r\n\r\n");
  }
}

TEST_CASE("an event passes at its end, and one past the limit as it comes") {
  ToolListEditor editor(Format::events, [](std::string_view tool) { return tool != "drop"; });
  CHECK(editor.feed("data: a\n").empty());
  CHECK(editor.feed("\n") == "data: a\n\n");
  const std::string large(config::limits::tool_list_bytes + 1, ':');
  CHECK(editor.feed(large).size() == large.size());
  CHECK(editor.feed(std::string("\n\ndata: ") + full + "\n\n") ==
        std::string("\n\ndata: ") + edited + "\n\n");
}

}  // namespace
}  // namespace devbox::proxy::operations
