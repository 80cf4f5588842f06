#include "proxy/tls/sniff.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;

TEST_CASE("an opening is undecided until its last telling byte") {
  const std::pair<std::string_view, Sniffed> cases[] = {{"\x16\x03", Sniffed::tls},
                                                        {"PRI * HTTP/2", Sniffed::http2},
                                                        {"GET / HTTP/1.1\r\n", Sniffed::http1},
                                                        {"\r\nPUT / HTTP/1.0\r\n", Sniffed::http1},
                                                        {"GET key\r\n", Sniffed::other},
                                                        {"SSH-2", Sniffed::other},
                                                        {"\x16\x01", Sniffed::other}};
  for (const auto& [bytes, opening] : cases) {
    CHECK(sniff(bytes, false) == opening);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      CHECK(sniff(bytes.substr(0, size), false) == Sniffed::undecided);
    }
  }
  CHECK(sniff("GET ", true) == Sniffed::http1);
}
