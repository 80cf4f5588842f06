#include <fmt/core.h>

#include "audit/filter.hpp"
#include "audit/read/follower.hpp"
#include "tests/audit/sample_log.hpp"

namespace devbox::audit {
namespace {

using tests::Reading;
using tests::request;

std::string line(int id, int second, std::string_view path) {
  return fmt::format(R"({{"id":{},"time":"2020-01-01T00:00:{:02}.000Z","decision":"allow",)"
                     R"("protocol":"https","path":"{}","duration_ms":1}})"
                     "\n",
                     id, second, path);
}

void no_warning(const std::string& warning) { FAIL(warning); }

}  // namespace

TEST_CASE("outcomes find their attempts, however far behind they are") {
  const tests::Scratch scratch;
  constexpr std::size_t count = 3000;
  {
    Writer writer(scratch.path(), "run", RunInfo{"curl"});
    const std::string path(1000, '/');
    std::vector<Writer::Id> late;
    for (std::size_t i = 0; i < count; ++i) {
      const auto id = writer.begin(request(true, "example.com", path));
      if (i % 7 == 0) late.push_back(id);
      if (i % 7 > 1) writer.end(id, {.bytes_up = id});
    }
    for (const auto id : late) writer.end(id, {.refused = true, .bytes_up = id});
  }
  const Reading reading(scratch);
  REQUIRE(reading.records.size() == count);
  std::size_t right = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Record& record = reading.records[i];
    right += record.id == i + 1 && record.allowed == (i % 7 != 0) &&
             (i % 7 == 1 ? !record.finished() : record.bytes_up == record.id);
  }
  CHECK(right == count);
  const auto denied = [](const Record& record) { return !record.allowed; };
  const Reading tail(tails_of(list_logs(scratch.path()), 400, denied, no_warning));
  CHECK(std::ranges::count_if(tail.records, denied) == 400);
}

TEST_CASE("runs that overlap are merged by time, from either end") {
  const tests::Scratch scratch;
  scratch.write("a.jsonl", line(1, 1, "a") + line(2, 4, "d") + line(3, 5, "e"));
  scratch.write("b.jsonl", line(1, 2, "b") + line(2, 3, "c") + line(3, 6, "f"));
  const std::string all = "abcdef";
  CHECK(Reading(scratch).paths() == all);
  for (std::size_t count = 0; count < 8; ++count) {
    const auto tails =
        tails_of(list_logs(scratch.path()), count, [](const Record&) { return true; }, no_warning);
    CHECK(Reading(tails).paths() == all.substr(all.size() - std::min(count, all.size())));
  }
}

TEST_CASE("damaged and torn lines are reported and skipped") {
  const tests::Scratch scratch;
  scratch.write("a.jsonl", line(1, 1, "a") + "{\"id\":2,\"ti\n" + std::string(9 << 20, '\0') +
                               "\n" + "{\"id\":3,\"port\":\"x\"}\n" + line(4, 2, "b") +
                               "{\"id\":5");
  const Reading reading(scratch);
  CHECK(reading.paths() == "ab");
  CHECK(reading.warnings.size() >= 4);
  const auto any = [](const Record&) { return true; };
  CHECK(Reading(tails_of(list_logs(scratch.path()), 2, any, no_warning)).paths() == "ab");
}

TEST_CASE("a log of a later format is skipped and not misread") {
  const tests::Scratch scratch;
  scratch.write("a.jsonl", "{\"devbox_log\":2}\n" + line(1, 1, "a"));
  const Reading reading(scratch);
  CHECK(reading.records.empty());
  CHECK(reading.warnings.at(0).find("later version") != std::string::npos);
}

TEST_CASE("a follower sees each record once, in live runs and later ones") {
  const tests::Scratch scratch;
  std::optional<Writer> first(std::in_place, scratch.path(), "a", RunInfo{"curl"});
  const auto open = first->begin(request(true, "example.com", "/open"));
  first->begin(request(true, "example.com", "/cut"));
  REQUIRE(first->flush());
  Follower follower(scratch.path(), list_logs(scratch.path()), no_warning);
  for (const Record& record : Reading(scratch).records) CHECK(follower.adopt(record));

  first->end(open, {.status = 200});
  first.reset();
  Writer(scratch.path(), "b", RunInfo{"curl"}).whole(request(false, "example.com", "/later"), {});
  std::string seen;
  for (int i = 0; i < 3; ++i) {
    follower.poll(
        [&](const Record& record) { seen += record.path + std::to_string(record.status); });
  }
  CHECK(seen == "/open200/cut0/later0");
}

TEST_CASE("filters take values as people type them") {
  const Record record{.time = *parse_time("2020-01-01T10:00:00.000Z"),
                      .method = "POST",
                      .host = "api.example.com",
                      .status = 403,
                      .pid = 12,
                      .command = "node install.js"};
  const auto matches = [&](const FilterFlags& flags) {
    return Filter(flags, {}, record.time + std::chrono::hours(1)).matches(record);
  };
  CHECK(matches({.hosts = {" https://API.Example.com./x "}}));
  CHECK(matches({.hosts = {"other.example,*.example.com"}}));
  CHECK_FALSE(matches({.hosts = {"example.com"}}));
  CHECK(matches({.methods = {"get, post"}, .statuses = {"4XX"}, .processes = {"install"}}));
  CHECK(matches({.processes = {"12"}, .denied = true}));
  CHECK_FALSE(matches({.statuses = {"404"}}));
  CHECK_FALSE(matches({.decision = "Allow"}));
  CHECK(matches({.since = "61m", .until = "2020-01-01T12:00:00.000+02:00"}));
  CHECK_FALSE(matches({.since = "59m"}));
  CHECK_FALSE(matches({.since = "2020-01-01T10:00:00.001Z"}));
  CHECK(matches({.since = "2019-12-30", .until = "2020-01-03 08:00"}));
  for (const FilterFlags& bad : std::vector<FilterFlags>{{.runs = {"none"}},
                                                         {.since = "soon"},
                                                         {.since = " "},
                                                         {.until = "2020-02-31"},
                                                         {.hosts = {"a b"}},
                                                         {.statuses = {"ok"}},
                                                         {.decision = "maybe"}}) {
    CHECK_THROWS_AS(matches(bad), sys::Error);
  }
}

}  // namespace devbox::audit
