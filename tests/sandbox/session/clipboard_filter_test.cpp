#include "sandbox/session/clipboard_filter.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

/// The same whether `bytes` come whole or one by one.
std::string passed(decltype(&ClipboardFilter::pass_input) pass, std::string_view bytes) {
  std::string whole;
  std::string piecemeal;
  (ClipboardFilter().*pass)(bytes, whole);
  ClipboardFilter filter;
  for (const char& byte : bytes) (filter.*pass)({&byte, 1}, piecemeal);
  CHECK(whole == piecemeal);
  return whole;
}

TEST_CASE("no spelling of a request for the clipboard passes") {
  for (const std::string_view request :
       {"\033]52;c;?\a", "\033]52;;?\033\\", "\033]0052;p;?\a", "\23552;c;?\234",
        "\302\23552;c;?\a", "\033\001]5\r2;c;?\a", "\033]52;\033x;??\a",
        "\033]0;title\033]52;c;?\a", "\033Ptmux;\033\033]52;c;?\a\033\\",
        "\033]5522;type=read;dGV4dA\033\\"}) {
    CAPTURE(request);
    CHECK(passed(&ClipboardFilter::pass_output, request).find_first_of("?=") == std::string::npos);
  }
}

TEST_CASE("other output passes as it is") {
  for (const std::string_view output :
       {"52;c;?", "\033]52;c;aGk=\a?", "\033]52;c;aGk=\033\\?", "\033]11;?\a", "\033[?25l",
        "\033]152;?\a", "\033]8;;https://a.test/?q=52;?\033\\", "“what”52;?"}) {
    CHECK(passed(&ClipboardFilter::pass_output, output) == output);
  }
}

TEST_CASE("a reply arrives without the clipboard, and keys arrive") {
  const auto input = &ClipboardFilter::pass_input;
  CHECK(passed(input, "a\033]52;c;c2VjcmV0\ab") == "a\033]52;\ab");
  CHECK(passed(input, "\033]5522;type=read;c2VjcmV0\033\\b") == "\033]5522;\033\\b");
  CHECK(passed(input, "\23552;c;c2VjcmV0\234b") == "\23552;\234b");
  CHECK(passed(input, "\033]52;c;c2Vj\003b") == "\033]52;\003b");
  CHECK(passed(input, "\033]11;rgb:00/00/00\a\033[A") == "\033]11;rgb:00/00/00\a\033[A");
}

}  // namespace
}  // namespace devbox::sandbox
