#include "audit/read/retention.hpp"

#include "tests/audit/sample_log.hpp"

namespace devbox::audit {

TEST_CASE("retention removes the oldest logs, but no live one and, for size, not the latest") {
  const tests::Scratch scratch;
  const Writer live(scratch.path(), "a", {});
  for (const char* run : {"b", "c", "d"})
    scratch.write(run + std::string(".jsonl"), std::string(1000, ' '));
  const auto kept = [&](std::uint64_t bytes, int days_later) {
    enforce_retention(scratch.path(), {.keep_days = 10, .keep_bytes = bytes},
                      now() + std::chrono::days(days_later));
    std::string runs;
    for (const RunLog& log : list_logs(scratch.path())) runs += log.run;
    return runs;
  };
  CHECK(kept(0, 9) == "abcd");
  CHECK(kept(2500, 0) == "acd");
  CHECK(kept(1, 0) == "ad");
  CHECK(kept(0, 11) == "a");
}

TEST_CASE("one run's flood of records costs no other run its log") {
  const tests::Scratch scratch;
  const auto kept_after = [&](const std::string& run, std::size_t size) {
    scratch.write(run + ".jsonl", std::string(size, ' '));
    enforce_retention(scratch.path(), {.keep_bytes = 1000}, now());
    std::string runs;
    for (const RunLog& log : list_logs(scratch.path())) runs += log.run;
    return runs;
  };
  CHECK(kept_after("a", 100) == "a");
  CHECK(kept_after("b", 5000) == "ab");
  CHECK(kept_after("c", 100) == "ac");
}

}  // namespace devbox::audit
