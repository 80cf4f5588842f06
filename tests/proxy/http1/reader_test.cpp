#include "proxy/http1/reader.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

using namespace devbox::proxy;
using http1::Reader;

namespace {

std::string describe(const Fields& fields) {
  std::string text;
  for (const Field field : fields) text += fmt::format(" {}={}", field.name, field.value);
  return text;
}

/// All that a reader makes of `bytes` when they come `step` at a time, and then the peer closes.
std::string transcript(Reader::Reads reads, std::string_view bytes, std::size_t step) {
  Reader reader(reads);
  std::string held;
  std::string text;
  for (;;) {
    std::string_view input = held;
    Part part = reader.next(input);
    if (part.kind == Part::blocked && bytes.empty()) {
      if (!reader.started()) return text;
      part = reader.at_close();
    }
    if (part.kind == Part::failed) return text + "!" + part.failure->reason;
    if (part.kind == Part::head) {
      const Head& head = *part.message;
      text += fmt::format("[{}{}]", head.status > 0 ? std::to_string(head.status) : head.target,
                          describe(head.fields));
    }
    text += part.bytes;
    if (part.kind == Part::end) {
      text += (part.trailers != nullptr ? describe(*part.trailers) : "") + ".";
      reader.restart();
    }
    held = std::string(input);
    if (part.kind == Part::blocked) {
      held += bytes.substr(0, step);
      bytes.remove_prefix(std::min(step, bytes.size()));
    }
  }
}

void expect(Reader::Reads reads, const std::string& bytes, const std::string& expected) {
  CAPTURE(bytes);
  CHECK(transcript(reads, bytes, bytes.size()) == expected);
  CHECK(transcript(reads, bytes, 1) == expected);
}

constexpr const char* post = "POST /a HTTP/1.1\r\nHost: h\r\n";
constexpr const char* chunked = "POST /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: Chunked\r\n\r\n";
constexpr const char* get = "GET /b HTTP/1.1\r\nHost: h\r\nX: 1 \r\n\r\n";

}  // namespace

TEST_CASE("requests end where their framing says") {
  const std::string next = get;
  expect(Reader::requests, next + "\r\n" + next, "[/b X=1].[/b X=1].");
  expect(Reader::requests, post + ("Content-Length: 2\r\n\r\nhi" + next), "[/a]hi.[/b X=1].");
  expect(Reader::requests, chunked + ("2 ;x\r\nhi\r\n0\r\nT: 1\r\nHost: e\r\n\r\n" + next),
         "[/a]hi T=1.[/b X=1].");
  expect(Reader::requests, post + std::string("Content-Length: 3\r\n\r\nhi"),
         "[/a]hi!client_closed");
}

TEST_CASE("heads that parties could read differently are refused") {
  for (const std::string fields :
       {"Content-Length: 1, 1\r\n", "Content-Length: -1\r\n", "Content-Length: 0x1\r\n",
        "Content-Length: 99999999999999999999\r\n", "Content-Length:\r\n", "Host: h\r\n",
        "Transfer-Encoding: identity\r\n", "Transfer-Encoding: gzip, chunked\r\n",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", "X : 1\r\n", ": 1\r\n",
        "X: 1\r2\r\n", "X: 1\r\n\t2\r\n", "X: 1\n"}) {
    expect(Reader::requests, post + fields + "\r\n", "!bad_request");
  }
  expect(Reader::requests, "GET / HTTP/1.1\r\n\r\n", "!bad_request");
  expect(Reader::requests, "GET / HTTP/2.0\r\nHost: h\r\n\r\n", "!bad_request");
  expect(Reader::requests, "PUT / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "!bad_request");
}

TEST_CASE("malformed chunks are refused") {
  for (const std::string line : {"\n", "\r\n", "g\r\n", "+1\r\n", " 1\r\n", "1 1\r\n", "1\n",
                                 "1;a\rb\r\n", "10000000000000000\r\n"}) {
    expect(Reader::requests, chunked + line, "[/a]!bad_request");
  }
  expect(Reader::requests, chunked + ("1;" + std::string(5000, 'x')), "[/a]!bad_request");
}

TEST_CASE("responses") {
  expect(Reader::responses, "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204\r\n\r\n", "[100][204].");
  expect(Reader::responses, "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", "[304].");
  expect(Reader::responses, "HTTP/1.0 200 OK\r\n\r\nall", "[200]all.");
  expect(Reader::responses, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab",
         "[200]ab!origin_closed");
  expect(Reader::responses, "HTTP/1.1 101 New\r\n\r\n", "!bad_response");
}

TEST_CASE("what Connection names stays behind in trailers too") {
  expect(
      Reader::requests,
      post +
          std::string(
              "Connection: Hop\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nhop: 1\r\nT: 2\r\n\r\n"),
      "[/a] T=2.");
}

TEST_CASE("a list may be spread over fields") {
  expect(Reader::requests, post + std::string("TE: trailers\r\nTE: gzip\r\n\r\n"),
         "[/a TE=trailers].");
}

TEST_CASE("an HTTP/1.0 request has no expectation") {
  expect(Reader::requests, "PUT /a HTTP/1.0\r\nExpect: 100-continue\r\n\r\n", "[/a].");
}

TEST_CASE("space before a colon is removed from a response, and refused in a request's trailers") {
  expect(Reader::responses, "HTTP/1.1 200 OK\r\nX \t: a :b\r\nContent-Length : 1\r\n\r\nc",
         "[200 X=a :b]c.");
  expect(Reader::responses, "HTTP/1.1 200 OK\r\nX Y: 1\r\n\r\n", "!bad_response");
  expect(Reader::requests, chunked + std::string("0\r\nT : 1\r\n\r\n"), "[/a]!bad_request");
}

TEST_CASE("damaged requests read the same however they are split") {
  std::mt19937 random(7);
  const std::string whole = chunked + std::string("3\r\nabc\r\n0\r\nT: 1\r\n\r\n") + post +
                            "Content-Length: 1\r\n\r\nx" + get;
  const std::string_view noise = "\r\n \t:;,01f";
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole;
    bytes.replace(random() % bytes.size(), random() % 2, 1, noise[random() % noise.size()]);
    CAPTURE(bytes);
    REQUIRE(transcript(Reader::requests, bytes, 1 + random() % 9) ==
            transcript(Reader::requests, bytes, bytes.size()));
  }
}
