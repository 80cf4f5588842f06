#include "sys/text.hpp"

#include <doctest/doctest.h>

using namespace devbox::sys;

TEST_CASE("printable keeps text and defuses what a terminal would obey") {
  CHECK(printable("naïve 日本") == "naïve 日本");
  CHECK(printable("a\x1b[2J\n") == "a\\x1b[2J\\x0a");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(printable("\xe2\x80\xa8") == "\\xe2\\x80\\xa8");
  CHECK(printable("\xe2(\xff") == "\\xe2(\\xff");
}

TEST_CASE("shell_word quotes only when it must") {
  CHECK(shell_word("example.com:443/a") == "example.com:443/a");
  CHECK(shell_word("") == "''");
  CHECK(shell_word("it's $(x)") == "'it'\\''s $(x)'");
}

TEST_CASE("parse_number takes digits and nothing else") {
  CHECK(parse_number("042") == 42);
  CHECK(parse_number("fF", 16) == 255);
  for (const char* bad : {"", "+1", "-1", " 1", "1 ", "0x1", "18446744073709551616"}) {
    CHECK_FALSE(parse_number(bad));
  }
}
