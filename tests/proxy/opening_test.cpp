#include "proxy/opening.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;

TEST_CASE("an opening is undecided until its last telling byte") {
  const std::pair<std::string_view, Opening> cases[] = {{"\x16\x03", Opening::tls},
                                                        {"PRI * HTTP/2", Opening::http2},
                                                        {"GET / HTTP/1.1\r\n", Opening::http1},
                                                        {"\r\nPUT / HTTP/1.0\r\n", Opening::http1},
                                                        {"GET key\r\n", Opening::other},
                                                        {"SSH-2", Opening::other},
                                                        {"\x16\x01", Opening::other}};
  for (const auto& [bytes, opening] : cases) {
    CHECK(classify_opening(bytes, false) == opening);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      CHECK(classify_opening(bytes.substr(0, size), false) == Opening::undecided);
    }
  }
  CHECK(classify_opening("GET ", true) == Opening::http1);
}
