#include "proxy/http/refusal.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;

namespace {

struct Listener final : HttpStream {
  explicit Listener(RefusalFormat format) {
    send_refusal(*this, {.method = "GET"}, std::nullopt, {403, "why", "a \"<b>\"\r\n", "Do this"},
                 format);
  }

  Part receive() override { return {.kind = Part::end}; }
  void send(const Part& part) override {
    if (part.kind == Part::head) head = *part.message;
    body += part.bytes;
  }
  Io flush() override { return Io::ok; }

  Head head;
  std::string body;
};

}  // namespace

TEST_CASE("a refusal's words stay text in each format") {
  for (const auto format : {RefusalFormat::text, RefusalFormat::json, RefusalFormat::aws_xml}) {
    const Listener client(format);
    CHECK(client.head.length == client.body.size());
    CHECK(client.head.phrase.find_first_of("\r\n") == std::string::npos);
    CHECK(client.body.find("Do this") != std::string::npos);
  }
  CHECK(Listener(RefusalFormat::json).body.find(R"("error":"devbox: a \"<b>\")") !=
        std::string::npos);
  CHECK(Listener(RefusalFormat::aws_xml).body.find("<b>") == std::string::npos);
}
