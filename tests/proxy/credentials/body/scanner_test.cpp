#include "proxy/credentials/body/scanner.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "proxy/credentials/body/plain.hpp"
#include "sys/base64.hpp"

using namespace devbox::proxy;
using devbox::sys::to_base64;
using namespace devbox::proxy::credentials;
using namespace std::literals;

namespace {

const std::string value = "k9/Zq\"7Lm2Xw+Rt5 Yb8Nc3é~Vd6?";
const std::string stand_in = "StandInStandInStandInStandIn00";

struct Passed {
  std::string bytes;
  std::string refusal;
};

Watchlist& watchlist() {
  static Watchlist list;
  if (list.empty()) list.add("TOKEN", value, stand_in);
  return list;
}

/// Runs `body` through its scanner in chunks of `step` bytes.
Passed pass(Treatment treatment, std::string_view body, std::size_t step, Head head = {},
            Watchlist& list = watchlist(), bool ends = true) {
  Inspection inspection{list, treatment};
  const auto scanner = std::get<0>(scanner_for(head, inspection));
  Passed passed;
  const auto drain = [&] {
    while (scanner->busy() && passed.refusal.empty()) {
      const auto result = scanner->take();
      if (const auto* failure = std::get_if<Failure>(&result)) passed.refusal = failure->reason;
      if (const auto* bytes = std::get_if<std::string_view>(&result)) passed.bytes += *bytes;
    }
  };
  for (std::size_t at = 0; at < body.size() && passed.refusal.empty(); at += step) {
    scanner->feed(body.substr(at, step));
    drain();
  }
  if (ends) scanner->finish();
  drain();
  return passed;
}

Head with_field(std::string_view name, std::string_view text) {
  Head head;
  head.fields.add(name, text);
  return head;
}

std::string each_byte(std::string_view text, std::string_view lead, bool letters_too = true) {
  std::string result;
  for (const unsigned char c : text) {
    const bool plain = !letters_too && std::isalnum(c) != 0;
    result += plain ? std::string(1, static_cast<char>(c)) : fmt::format("{}{:02X}", lead, c);
  }
  return result;
}

/// A zlib stream of stored blocks of `block` bytes, in which no value stands whole.
std::string deflated(std::string_view text, std::size_t block = 5) {
  std::string data = "\x78\x01";
  for (std::size_t at = 0; at < text.size(); at += block) {
    const std::string_view part = text.substr(at, block);
    const auto size = static_cast<char>(part.size());
    data += std::string{'\0', size, '\0', static_cast<char>(~size), '\xff'}.append(part);
  }
  std::uint32_t low = 1;
  std::uint32_t high = 0;
  for (const unsigned char c : text) high = (high + (low = (low + c) % 65521)) % 65521;
  data += "\x01\0\0\xff\xff"s;
  for (const int shift : {24, 16, 8, 0}) data += static_cast<char>((high << 16 | low) >> shift);
  return data;
}

std::string frame(char first, std::string payload, std::string_view key = "mask") {
  for (std::size_t i = 0; i < payload.size() && !key.empty(); ++i) {
    payload[i] = static_cast<char>(payload[i] ^ key[i % 4]);
  }
  const auto size = static_cast<char>(payload.size() | (key.empty() ? 0 : 0x80));
  return std::string{first, size}.append(key) + payload;
}

}  // namespace

TEST_CASE("no form of a value leaves, wherever it stands and however it is split") {
  std::vector<std::string> forms = {value,
                                    each_byte(value, ""),
                                    each_byte(value, "%"),
                                    each_byte(value, "%", false),
                                    "k9%2fZq%227Lm2Xw%2bRt5+Yb8Nc3%c3%a9~Vd6%3f",
                                    R"(k9\/Zq\"7Lm2Xw+Rt5 Yb8Nc3\u00e9~Vd6?)",
                                    R"(k9/Zq\\\"7Lm2Xw+Rt5 Yb8Nc3\\u00e9~Vd6?)"};
  for (const char* lead : {"", "a", "ab"}) {
    std::string text = to_base64(lead + value + "tail");
    forms.push_back(text);
    forms.push_back(each_byte(text, "%", false));
    std::replace(text.begin(), text.end(), '/', '_');
    std::replace(text.begin(), text.end(), '+', '-');
    forms.push_back(text);
  }
  for (const std::string& form : forms) {
    for (const std::size_t before : {0, 9000}) {
      for (const std::size_t step : {before == 0 ? 1 : 9010, 100'000}) {
        CAPTURE(form);
        const Passed passed = pass(Treatment::stop, std::string(before, '.') + form + "\n", step);
        CHECK(passed.refusal == "secret_leak");
        CHECK(passed.bytes.size() <= before);
      }
    }
  }
}

TEST_CASE("base64 is read across its line breaks") {
  for (std::size_t before = 100; before < 160; ++before) {
    std::string text = to_base64(std::string(before, 'x') + value + std::string(5000, 'x'));
    for (std::size_t at = 76; at < text.size(); at += 77) text.insert(at, "\n");
    CHECK(pass(Treatment::stop, text, text.size()).refusal == "secret_leak");
    const Passed by_line = pass(Treatment::stop, text, 77);
    CHECK(by_line.refusal == "secret_leak");
    CHECK(by_line.bytes.empty());
  }
}

TEST_CASE("other traffic passes unchanged, however it is split") {
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    std::string body = round % 2 == 0 ? "\x1f\x8b\x08" : "";
    while (body.size() < 3000) body += static_cast<char>(random());
    body += value.substr(0, 20);
    for (const Treatment treatment : {Treatment::stop, Treatment::blank, Treatment::scrub}) {
      CHECK(pass(treatment, body, 1 + random() % 700).bytes == body);
    }
  }
}

TEST_CASE("an echo becomes the stand-in, to the last bit of base64") {
  for (const std::size_t step : {1, 7, 1000}) {
    CHECK(pass(Treatment::scrub, "<" + value + ">", step).bytes == "<" + stand_in + ">");
    for (const std::string user : {"a:", "ab:", "abc:"}) {
      CHECK(pass(Treatment::scrub, to_base64(user + value), step).bytes ==
            to_base64(user + stand_in));
    }
    const Head deflate = with_field("Content-Encoding", "Deflate");
    CHECK(pass(Treatment::scrub, deflated(value), step, deflate).bytes == stand_in);
  }
}

TEST_CASE("a long value is blanked whole") {
  std::string text;
  for (int i = 0; text.size() < 3000; ++i) text += std::to_string(i * 7919);
  Watchlist list;
  list.add("LONG", text);
  CHECK(pass(Treatment::blank, text, 100, {}, list).bytes == std::string(text.size(), 'X'));
  CHECK(pass(Treatment::scrub, text, 100, {}, list).bytes == text);
}

TEST_CASE("what is held back does not depend on a secret") {
  const auto early = [](const std::string& text) {
    return pass(Treatment::stop, text, 1000, {}, watchlist(), false).bytes;
  };
  CHECK(early("line\n" + value.substr(0, 20)) == "line\n");
  CHECK(early("line\n" + std::string(20, '?')) == "line\n");
  CHECK(early("data: {}\n\n") == "data: {}\n\n");
  CHECK(early(std::string(5000, 'x')).size() == 5000 - 512);
}

TEST_CASE("what is held back tells a value's families of bytes, and no more") {
  const auto held_bytes = [](std::string_view text) {
    Alphabet alphabet;
    alphabet.add(text);
    std::string held;
    for (int code = 0; code < 256; ++code) {
      const std::string byte(1, static_cast<char>(code));
      if (held_back(byte, alphabet) != 0) held += byte;
    }
    return held;
  };
  CHECK(held_bytes("Zq7Lm2Xw-_/+") == held_bytes("00000000"));
  CHECK(held_bytes("Zq7Lm2Xw!") == held_bytes("00000000#&"));
  CHECK(held_bytes("Zq7Lm2Xwé") == held_bytes("00000000ж"));
}

TEST_CASE("a message passes at once if it ends in a byte that no value could hold") {
  Watchlist list;
  list.add("KEY", "Zq7Lm2Xw-Rt5_Yb8", "StandInStandIn00");
  const auto early = [&](Treatment treatment, const std::string& text) {
    return pass(treatment, text, 3, {}, list, false).bytes;
  };
  const std::vector<std::string> messages = {"[1, 2]", "<ask/>", "\"text\"", "Name:",   "Sure?",
                                             "done.",  "go;",    "AAE=",     "\x08\x96"};
  for (const std::string& message : messages) {
    for (const Treatment treatment : {Treatment::stop, Treatment::blank, Treatment::scrub}) {
      CHECK(early(treatment, message + "Zq7") == message);
    }
  }
  // A value without a stand-in is not looked for in replies.
  list.add("PASSWORD", "Zq7]Lm2}Xw:.é");
  for (const std::string& message : messages) {
    CHECK(early(Treatment::stop, message).size() < message.size());
    CHECK(early(Treatment::scrub, message) == message);
  }
}

TEST_CASE("no byte of a value passes early, whatever bytes it holds") {
  for (int code = 0; code < 256; ++code) {
    CAPTURE(code);
    const std::string odd = "Zq7Lm2"s + static_cast<char>(code) + "XwRt5Yb8";
    Watchlist list;
    list.add("ODD", odd, "StandInStandIn0");
    for (const std::string& form : {odd, each_byte(odd, "%", false), to_base64(odd)}) {
      // Decoding drops line breaks, and no value that devbox takes has one.
      if (form != odd && (code == '\n' || code == '\r')) continue;
      const Passed passed = pass(Treatment::stop, form, 1, {}, list);
      CHECK(passed.refusal == "secret_leak");
      CHECK(passed.bytes.empty());
      CHECK(pass(Treatment::scrub, form, 1, {}, list)
                .bytes.starts_with(form == to_base64(odd) ? to_base64("StandI") : "StandI"));
    }
  }
}

TEST_CASE("a compressed request leaves as it came, or not at all") {
  const Head head = with_field("Content-Encoding", "deflate");
  const std::string clean = deflated(std::string(2000, '.'));
  const std::string lead = deflated(std::string(1000, '.'));
  for (const std::size_t step : {1, 50, 10'000}) {
    CHECK(pass(Treatment::stop, clean, step, head).bytes == clean);
    const Passed passed =
        pass(Treatment::stop, deflated(std::string(1000, '.') + value), step, head);
    CHECK(passed.refusal == "secret_leak");
    CHECK(passed.bytes.size() < lead.size());
  }
  CHECK(pass(Treatment::stop, "not compressed", 50, head).refusal == "uninspectable");
  CHECK(pass(Treatment::scrub, clean.substr(0, 99), 50, head).refusal == "uninspectable");

  std::string padding = "\x78\x01";
  while (padding.size() < 2 << 20) padding += "\0\0\0\xff\xff"s;
  CHECK(pass(Treatment::stop, padding, 1 << 16, head).refusal == "uninspectable");
}

TEST_CASE("a compressed message passes once its sender flushes, unless it ends in mid-word") {
  const Head head = with_field("Content-Encoding", "deflate");
  const auto flushed = [](const std::string& text) {
    const std::string whole = deflated(text);
    return whole.substr(0, whole.size() - 9) + "\0\0\0\xff\xff"s;
  };
  const std::string line = flushed("a line\n");
  const std::string begun = flushed(value.substr(0, 20));
  for (const std::size_t step : {1, 1000}) {
    CHECK(pass(Treatment::stop, line, step, head, watchlist(), false).bytes == line);
    CHECK(pass(Treatment::stop, begun, step, head, watchlist(), false).bytes.size() <= 7);
  }
}

TEST_CASE("WebSocket messages are searched across frames, which stay as they are") {
  const Head head{.websocket = true};
  const auto fragments = [](const std::string& text, std::string_view key) {
    return frame('\x01', text.substr(0, 9), key) + frame('\x89', "ping", key) +
           frame('\x00', "", key) + frame('\x80', text.substr(9), key);
  };
  for (const std::size_t step : {1, 5, 1000}) {
    const auto open = [&](Treatment treatment, const std::string& bytes) {
      return pass(treatment, bytes, step, head, watchlist(), false);
    };
    CHECK(open(Treatment::stop, fragments(stand_in, "mask")).bytes == fragments(stand_in, "mask"));
    CHECK(open(Treatment::blank, fragments(value, "mask")).bytes == fragments(stand_in, "mask"));
    CHECK(open(Treatment::scrub, fragments(value, "")).bytes == fragments(stand_in, ""));
    const Passed stopped = open(Treatment::stop, fragments(value, "mask"));
    CHECK(stopped.refusal == "secret_leak");
    CHECK(stopped.bytes.size() <= 6);
    CHECK(open(Treatment::stop, frame('\x89', value)).refusal == "secret_leak");
    CHECK(pass(Treatment::stop, "\x89\x7d" + value, step, head).bytes.empty());
    CHECK(open(Treatment::stop, frame('\xc1', "packed")).refusal == "uninspectable");
  }
}

TEST_CASE("a gRPC message is not held back for the next") {
  const Head head = with_field("Content-Type", "application/grpc+proto");
  const std::string message = "\0\0\0\0\x05hello"s;
  CHECK(pass(Treatment::stop, message, 3, head, watchlist(), false).bytes == message);
  CHECK(pass(Treatment::stop, "\0\0\0\0\x1e"s + value, 3, head).refusal == "secret_leak");
}

TEST_CASE("nor is a message of Amazon's event streams") {
  const Head head = with_field("Content-Type", "application/vnd.amazon.eventstream");
  const std::string message = "\0\0\0\x15\0\0\0\0"s + "sum1hellosum2";
  CHECK(pass(Treatment::scrub, message + message, 3, head, watchlist(), false).bytes ==
        message + message);
  CHECK(pass(Treatment::stop, "\0\0\0\x22"s + value, 3, head).refusal == "secret_leak");
}

TEST_CASE("nor is a JSON object, even beside a value with other punctuation") {
  const std::string message = R"({"ask": {"n": 1}})";
  CHECK(pass(Treatment::stop, message + "{", 3, {}, watchlist(), false).bytes == message);
}

TEST_CASE("a value in a tracked file may leave, and none stays in a text for the log") {
  Watchlist list;
  list.add("A", "Tracked0Value1");
  list.add("B", "Private0Value1");
  int reads = 0;
  list.exempt([&](const auto& visit) {
    ++reads;
    visit("default = Tracked0Value1");
  });
  CHECK_FALSE(list.check("nothing of note"));
  CHECK(reads == 0);
  CHECK_FALSE(list.check("Tracked0Value1"));
  CHECK(list.check("Private0Value1")->detail == "the request holds the secret B");
  CHECK(list.check_name("private0.value1.example.com"));
  CHECK(reads == 1);

  std::string text = "private0.value1.example.com/Private%30Value1";
  list.censor(text);
  CHECK(text == "***************.example.com/****************");
}
