#include "config/trust/editor.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>

namespace devbox::config {

TEST_CASE("an item is added in the layout of the file") {
  constexpr std::array<std::string_view, 2> path{"a", "b"};
  const std::string fresh = "{\n  \"a\": {\n    \"b\": [\n      \"x\"\n    ]\n  }\n}\n";
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"", fresh},
           {"{}\n", fresh},
           {"// note", "// note\n" + fresh},
           {R"({"a": {"b": ["1"]}})", R"({"a": {"b": ["1", "x"]}})"},
           {R"({"a": {"b": ["1",]}})", R"({"a": {"b": ["1", "x",]}})"},
           {"\xef\xbb\xbf{\"c\": 1}", "\xef\xbb\xbf{\"c\": 1, \"a\": {\"b\": [\"x\"]}}"},
           {"{\"a\": {\"b\": [ // ]\n]}}", "{\"a\": {\"b\": [ // ]\n  \"x\"\n]}}"},
           {"{\"a\": {\"b\": [\r\n \"1\" // a, b\r\n]}}",
            "{\"a\": {\"b\": [\r\n \"1\", // a, b\r\n \"x\"\r\n]}}"},
           {"{\"a\": {\"b\": [\n \"1\" /* , */ ,\n]}}",
            "{\"a\": {\"b\": [\n \"1\" /* , */ ,\n \"x\",\n]}}"},
           {"{\n\t\"a\": {\n\t\t\"c\": 1\n\t}\n}",
            "{\n\t\"a\": {\n\t\t\"c\": 1,\n\t\t\"b\": [\n\t\t\t\"x\"\n\t\t]\n\t}\n}"}}) {
    CHECK(with_list_item(Document("file", before), path, "x") == after);
    CHECK(Document("file", after).root().find("a")->find("b")->items.back().text == "x");
  }
}

TEST_CASE("an item goes with its comma, and comments stay") {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {R"(["x"])", "[]"},
           {R"(["x", "b"])", R"(["b"])"},
           {R"(["a", "x"])", R"(["a"])"},
           {R"(["a", "x", "b"])", R"(["a", "b"])"},
           {R"(["a" /* , */, "x" /* y */])", R"(["a" /* , */ /* y */])"},
           {"[\r\n \"a\", // ,\r\n \"x\"\r\n]", "[\r\n \"a\" // ,\r\n]"},
           {"[\n \"a\",\n \"x\",\n]", "[\n \"a\",\n]"}}) {
    const Document document("file", "{\"a\": " + before + "}");
    const Json& list = *document.root().find("a");
    const auto index = std::ranges::find(list.items, "x", &Json::text) - list.items.begin();
    CHECK(without_list_item(document, list, static_cast<std::size_t>(index)) ==
          "{\"a\": " + after + "}");
  }
}

}  // namespace devbox::config
