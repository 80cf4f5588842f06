#include <fmt/core.h>

#include "audit/read/filter.hpp"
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
  const auto logs = list_logs(scratch.path());
  const Reading sieved(Filter({.denied = true}, logs, now()).narrow(logs));
  CHECK(sieved.records.size() == (count + 6) / 7);
  CHECK(std::ranges::all_of(sieved.records, denied));
}

TEST_CASE("passing over lines loses no match, and no report of a torn line") {
  const tests::Scratch scratch;
  {
    Writer writer(scratch.path(), "run", RunInfo{"curl"});
    const Process process{7, "node é.js"};
    for (int i = 0; i < 60; ++i) {
      const std::string path = "/" + std::to_string(i);
      Attempt attempt = request(i % 5 != 0, i % 2 == 0 ? "a.example" : "b.a.example", path);
      if (i % 3 == 0) attempt.process = &process;
      if (!attempt.allowed) writer.whole(attempt, {});
      const auto id = attempt.allowed ? writer.begin(attempt) : 0;
      if (id == 0 || i % 7 == 0) continue;
      writer.end(id, {.refused = i % 4 == 0, .address = "203.0.113.7", .status = 200 + i * 5});
    }
  }
  scratch.write("torn.jsonl", "{\"id\":2,\"ti\n");
  const auto logs = list_logs(scratch.path());
  for (const FilterFlags& flags : std::vector<FilterFlags>{{.denied = true},
                                                           {.hosts = {"*.a.example"}},
                                                           {.hosts = {"203.0.113.7"}},
                                                           {.statuses = {"4xx"}},
                                                           {.processes = {"node"}},
                                                           {.processes = {"é"}}}) {
    const Filter filter(flags, logs, now());
    const auto matches_in = [&](const std::vector<RunLog>& read) {
      Reading reading(read);
      std::erase_if(reading.records, [&](const Record& one) { return !filter.matches(one); });
      CHECK((!reading.records.empty() && reading.warnings.size() == 1));
      return reading.paths();
    };
    CHECK(matches_in(filter.narrow(logs)) == matches_in(logs));
  }
}

TEST_CASE("times are read as people type them") {
  const Time present = *parse_time("2020-01-15T10:00:00.000Z");
  for (const char* age : {"90m", "90 min", "1h30m", "-90m", "1 Hour 30 minutes ago", "5400secs"}) {
    CHECK(parse_moment(age, present) == present - std::chrono::minutes(90));
  }
  CHECK(parse_moment("now", present) == present);
  CHECK(parse_moment("2020/01/14 9:00", present) == parse_moment("2020-01-14T09:00", present));
  const Time today = parse_moment("today", present).value_or(Time());
  CHECK(parse_moment("yesterday 23:00", present) == today - std::chrono::hours(1));
  CHECK(parse_moment("yesterday", present, DayEnd::last) == today - std::chrono::milliseconds(1));
  for (const char* bad : {"2 months", "15", "h", "1.5h", "today soon"}) {
    CHECK_FALSE(parse_moment(bad, present));
  }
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
  scratch.write("a.jsonl", "{\"devbox_log\":3}\n" + line(1, 1, "a"));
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
  Follower follower({{scratch.path()}}, list_logs(scratch.path()), no_warning);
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
