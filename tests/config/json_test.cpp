#include "config/json.hpp"

#include <doctest/doctest.h>

#include <random>

#include "sys/error.hpp"

namespace devbox::config {
namespace {

std::string read(const std::string& text) {
  try {
    return Document("f", text).root().dump();
  } catch (const sys::Error& error) {
    return error.what();
  }
}

TEST_CASE("JSON is read as editors save it") {
  const std::string clean = R"({"a": ["x//y", 1, true]})";
  CHECK(read("\xef\xbb\xbf// caf\xe9\r\n{\"a\": [\"x//y\", /* , */ 1,\r\ntrue, /**/ ],\r\n}\r\n") ==
        clean);
  CHECK(read("// old Mac\r" + clean) == clean);
  CHECK(read(" // nothing\n") == "{}");
}

TEST_CASE("a mistake is placed by line and column") {
  CHECK(read("{\n  \"a\": 1\n  \"b\": 2}").starts_with("f:3:3: not valid JSON"));
  CHECK(read("{\"é\": x}").starts_with("f:1:7: "));
  CHECK(read("\xef\xbb\xbf{a}").starts_with("f:1:2: "));
  CHECK(read("{\"a\": 1,\r\n \"a\": 2}") == "f:2:2: the key \"a\" is given twice");
  CHECK(read("{} /* open") == "f:1:4: this comment never ends");
  CHECK(read("{} {}").starts_with("f:1:4: "));
  CHECK(read("[,]").starts_with("f:1:2: "));
  CHECK(read("[1,,]").starts_with("f:1:"));
  CHECK(read(",").starts_with("f:1:1: "));
  CHECK(read("{\"a\": [").starts_with("f:1:8: "));
  CHECK(read(R"(["\u0000"])").starts_with("f:1:2: "));
  CHECK(read(std::string("{}\0{", 4)) == "f:1:3: the file is not UTF-8 text");
  CHECK(read(std::string(100'000, '[')) == "f:1:33: nested deeper than 32 levels");
  CHECK(read("[\"hunter2\n\"]").find("hunter2") == std::string::npos);
}

TEST_CASE("a damaged file is refused or has true offsets") {
  std::mt19937 random(3);
  const std::string_view alphabet = "{}[],:\"\\/* \n1-et\xef";
  for (int round = 0; round < 3000; ++round) {
    std::string text = "{\"a\": [1, \"b\\\"\", {\"c\": true},], /* d */ \"e\": -2.5e3, // f\n}";
    for (int i = 0; i < 2; ++i) text[random() % text.size()] = alphabet[random() % alphabet.size()];
    CAPTURE(text);
    if (read(text).starts_with("f:")) continue;
    const Document document("f", text);
    for (const Json& item : document.root().items) {
      REQUIRE(read(text.substr(item.begin, item.end - item.begin)) == item.dump());
    }
  }
}

}  // namespace
}  // namespace devbox::config
