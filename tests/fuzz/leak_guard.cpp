// A line that names a kind of body, then the body. However it is split, a request that passes is
// unchanged and never holds the value as it is, and overwriting keeps a body's size.
#include "proxy/credentials/body/scanner.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace proxy;
using namespace proxy::credentials;

constexpr std::string_view value = "k9/Zq7Lm+2Xw";

struct Passed {
  std::string bytes;
  bool whole = true;
};

Head head_of(std::string_view kind) {
  Head head{.websocket = kind == "websocket"};
  head.fields.add(kind.starts_with("application/") ? "Content-Type" : "Content-Encoding", kind);
  return head;
}

Watchlist& watchlist() {
  static Watchlist list;
  if (list.empty()) list.add("TOKEN", value, "StandInStand");
  return list;
}

Passed pass(Head head, Treatment treatment, std::string_view body, std::size_t step) {
  Inspection inspection{watchlist(), treatment};
  const auto chosen = scanner_for(head, inspection);
  if (std::holds_alternative<Failure>(chosen)) return {.whole = false};
  BodyScanner& scanner = *std::get<0>(chosen);
  Passed passed;
  // A few bytes can decode to gigabytes, which would only slow the search for faults.
  int steps_left = 200;
  const auto drain = [&] {
    while (passed.whole && scanner.busy()) {
      const auto result = scanner.take();
      const auto* bytes = std::get_if<std::string_view>(&result);
      passed.whole = bytes != nullptr && passed.bytes.size() < 1 << 17 && --steps_left > 0;
      if (bytes != nullptr) passed.bytes += *bytes;
    }
  };
  for (std::size_t at = 0; at < body.size() && passed.whole; at += step) {
    scanner.feed(body.substr(at, step));
    drain();
  }
  scanner.finish();
  drain();
  return passed;
}

}  // namespace

void examine(std::string_view input) {
  const std::string_view kind = take_line(input);
  const Head head = head_of(kind);
  for (const std::size_t step : {input.size(), 1 + input.size() / 9}) {
    const Passed stopped = pass(head, Treatment::stop, input, step);
    const Passed scrubbed = pass(head, Treatment::scrub, input, step);
    require(input.starts_with(stopped.bytes));
    // A message's header may stand within the value, and a cut control frame is dropped.
    if (head.websocket || kind.starts_with("application/")) {
      require(scrubbed.bytes.size() <= input.size());
      continue;
    }
    require(stopped.bytes.find(value) == std::string::npos);
    require(scrubbed.bytes.find(value) == std::string::npos);
    require(!stopped.whole || stopped.bytes == input);
    require(!scrubbed.whole || is_compressed(head) || scrubbed.bytes.size() == input.size());
  }
}

}  // namespace devbox::fuzz
