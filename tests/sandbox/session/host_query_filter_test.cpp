#include "sandbox/session/host_query_filter.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

/// The same whether `bytes` come whole or one by one.
std::string shown(std::string_view bytes) {
  std::string whole(bytes);
  HostQueryFilter().cancel_requests(whole, 0);
  std::string piecemeal;
  HostQueryFilter filter;
  for (const char byte : bytes) {
    piecemeal += byte;
    filter.cancel_requests(piecemeal, piecemeal.size() - 1);
  }
  CHECK(whole == piecemeal);
  return whole;
}

TEST_CASE("requests for the host's files, windows, title and screen are cancelled") {
  for (const std::string_view request :
       {"\033[21t", "\033[20t", "\033[000000000000000000021;0t", "\23321t", "\033[2\r1t",
        "\033[1;1;1;1;11111111111111111;1*y", "\033P@kitty-cmd{}\033\\", "\033]5113;ac=receive\a",
        "\033]01337;ReportVariable=YQ==\a", "\033_Ga=q,i=31,s=1,v=1,f=24,t=f;L2V0Yw==\033\\",
        "\033Ptmux;\033\033_Gt=s;YQ==\033\033\\\033\\"}) {
    CAPTURE(request);
    CHECK(shown(request).find('\x18') != std::string::npos);
  }
}

TEST_CASE("other sequences, and text that looks like a request, pass as they are") {
  for (const std::string_view output :
       {"[21t", "\033[22;0t", "\033[14t", "\033[21mtext*y", "\033[210t", "\033[6n", "\033[?u",
        "\033]0;P@kitty-\a", "\033_Ga=T,t=d;dD1m t=f\033\\", "\033]1337;File=inline=1:YQ==\a",
        "\304\23321t"}) {
    CHECK(shown(output) == output);
  }
}

TEST_CASE("a reply arrives without its content, and keys arrive") {
  std::string input = "a\033]lmy title\033\\b\033P@kitty-cmd{\"ok\":1}\003\033[Ac";
  HostQueryFilter().drop_replies(input);
  CHECK(input == "a\033]l\033\\b\033P@kitty-\003\033[Ac");
}

}  // namespace
}  // namespace devbox::sandbox
