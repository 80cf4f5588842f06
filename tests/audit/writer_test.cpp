#include "audit/writer.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "audit/redact.hpp"
#include "audit/time.hpp"
#include "tests/audit/sample_log.hpp"

namespace devbox::audit {
namespace {

using nlohmann::json;
using tests::request;

class Log {
 public:
  /// The lines after the header. Parsing fails on anything that is not JSON in UTF-8.
  std::vector<json> lines() const {
    std::vector<json> all;
    std::ifstream file(path());
    for (std::string line; std::getline(file, line);) {
      all.push_back(json::parse(line));
      CHECK(all.back().erase("chain") == 1);
    }
    return {all.begin() + 1, all.end()};
  }
  std::filesystem::path path() const { return scratch.path() / "run.jsonl"; }

  tests::Scratch scratch;
  std::optional<Writer> writer{std::in_place, scratch.path(), "run", RunInfo{"curl"}};
};

/// Makes writes past `bytes` fail as on a full disk.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) {
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~SizeLimit() { ::setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

}  // namespace

TEST_CASE("an operation is stored with the attempt or the outcome, without secrets") {
  Log log;
  log.writer->set_censor([](std::string& text) {
    if (text == "push:secret") text = "push:[redacted]";
  });
  Attempt attempt = request(true, "example.com", "/");
  attempt.operation = "tool:search";
  log.writer->end(log.writer->begin(attempt), {.operation = "push:secret"});
  REQUIRE(log.writer->flush());
  CHECK(log.lines().at(0)["operation"] == "tool:search");
  CHECK(log.lines().at(1)["operation"] == "push:[redacted]");
}

TEST_CASE("an attempt is on record after the flush, and its outcome follows") {
  Log log;
  const auto id = log.writer->begin(request(true, "example.com", "/a?token=secret"));
  REQUIRE(log.writer->flush());
  CHECK(log.lines().at(0)["path"] == "/a?token=");
  log.writer->end(id, {.status = 200, .duration_us = 1050});
  REQUIRE(log.writer->flush());
  CHECK(log.lines().at(1) == json{{"end", id}, {"status", 200}, {"duration_ms", 1.05}});
}

TEST_CASE("any bytes make one line of JSON in printable ASCII") {
  Log log;
  std::mt19937 random(7);
  for (int i = 0; i < 300; ++i) {
    std::string text(i == 0 ? 70'000 : random() % 40, ' ');
    for (char& c : text) c = static_cast<char>(random());
    log.writer->begin(request(true, text, text));
  }
  log.writer->begin(request(true, "é😀\"\\\n\xff", "/"));
  log.writer.reset();
  CHECK(log.lines().size() == 301);
  CHECK(log.lines().back()["host"] == "é😀\"\\\n\\xff");
  std::ifstream file(log.path());
  CHECK(std::all_of(std::istreambuf_iterator<char>(file), {},
                    [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

TEST_CASE("targets lose what may be a secret") {
  for (const auto& [target, stored] : std::vector<std::pair<std::string, std::string>>{
           {"/@scope/a", "/@scope/a"},
           {"/a?x=1&&y=2=3", "/a?x=&y="},
           {"/a?baretoken&c2VjcmV0==&k=v", "/a?k="},
           {"/a#access_token=x?y=z", "/a"},
           {"http://user:pass@example.com/a", "example.com/a"}}) {
    std::string out;
    append_redacted_target(out, target);
    CHECK(out == stored);
  }
}

TEST_CASE("a full disk fails the flush, tears no line, and bounds the backlog") {
  Log log;
  int flushed = 0;
  {
    const SizeLimit limit(std::filesystem::file_size(log.path()) + 20);
    for (int i = 0; i < 1000; ++i) {
      log.writer->begin(request(true, "example.com", std::string(2000, '/')));
      flushed += log.writer->flush() ? 1 : 0;
    }
  }
  CHECK(flushed == 0);
  REQUIRE(log.writer->flush());
  const auto lines = log.lines();
  CHECK(lines.size() - 1 + lines.back()["lost"].get<std::size_t>() == 1000);
}

TEST_CASE("a flood of denials is counted in little room and hides no other denial") {
  constexpr int flood = 40'000;
  std::string host = "a.flood.example";
  std::string path = "/";
  std::string* varied = nullptr;
  Attempt other = request(false, "a.flood.example", "/other");
  SUBCASE("of one request") {}
  SUBCASE("of paths") { varied = &path, other.host = "b.flood.example"; }
  SUBCASE("of subdomains") { varied = &host, other.host = "other.example"; }
  Log log;
  for (int i = 0; i < flood; ++i) {
    if (varied != nullptr) *varied = std::to_string(i) + ".flood.example";
    log.writer->whole(request(false, host, path), {});
  }
  log.writer->whole(other, {});
  log.writer.reset();
  int total = 0;
  int others = 0;
  for (const json& line : log.lines()) {
    (line.value("path", "") == "/other" ? others : total) += line.value("count", 1);
  }
  CHECK(total == flood);
  CHECK(others == 1);
  CHECK(std::filesystem::file_size(log.path()) < 4'300'000);
}

TEST_CASE("a denied install and a denied poll keep a record for each request") {
  Log log;
  for (int i = 0; i < 3000; ++i) {
    log.writer->whole(request(false, "a.example", "/package-" + std::to_string(i)), {});
    if (i % 4 == 0) log.writer->whole(request(false, "b.example", "/poll"), {});
  }
  log.writer.reset();
  CHECK(log.lines().size() == 3750);
}

TEST_CASE("times are RFC 3339 and read back") {
  const Time time{std::chrono::milliseconds(1'709'251'199'007)};
  CHECK(time_text(time) == "2024-02-29T23:59:59.007Z");
  CHECK(parse_time(time_text(time)) == time);
  CHECK_FALSE(parse_time("2023-02-29T23:59:59.007Z"));
}

}  // namespace devbox::audit
