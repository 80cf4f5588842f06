#include "proxy/filters/collected_reply.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;
using namespace std::literals;

namespace {

void collect(CollectedReply& reply, std::string_view body, std::string_view coding = {}) {
  Head head{.status = 200, .has_body = true};
  if (!coding.empty()) head.fields.add("Content-Encoding", coding);
  reply.add({.kind = Part::head, .message = &head});
  for (const char& byte : body) reply.add({.kind = Part::data, .bytes = {&byte, 1}});
  reply.add({.kind = Part::end});
}

constexpr auto deflated_hello = "\x78\x9c\xcb\x48\xcd\xc9\xc9\x07\x00\x06\x2c\x02\x15"sv;

}  // namespace

TEST_CASE("a collected reply is decoded, and counts while it lives") {
  std::size_t total = 0;
  {
    CollectedReply reply(5, total);
    collect(reply, deflated_hello, "deflate");
    CHECK(reply.whole);
    CHECK(reply.message.body == "hello");
    CHECK(!reply.message.head.fields.find("Content-Encoding"));
    CHECK(total == 5);
  }
  CHECK(total == 0);
}

TEST_CASE("a reply that is too large, cut short or in an unknown coding is not whole") {
  std::size_t total = 0;
  const auto fails = [&](std::size_t limit, std::string_view body, std::string_view coding) {
    CollectedReply reply(limit, total);
    collect(reply, body, coding);
    return !reply.whole && reply.failure ? reply.failure->status : 0;
  };
  CHECK(fails(4, deflated_hello, "deflate") == 502);
  CHECK(fails(5, deflated_hello.substr(0, 6), "deflate") == 502);
  CHECK(fails(5, "hello", "compress") == 502);
  total = devbox::config::limits::held_message_bytes - 4;
  CHECK(fails(5, "hello", "") == 503);
  CHECK(fails(5, "hell", "") == 0);
}
