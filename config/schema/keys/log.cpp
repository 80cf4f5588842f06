#include <fmt/core.h>

#include "config/limits.hpp"
#include "config/schema/key.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// Empty text turns off what an earlier layer set.
template <Collector (*parse)(std::string_view)>
std::optional<Collector> read_collector(const Value& value) {
  const std::string_view text = sys::trim(value.text());
  try {
    return text.empty() ? std::nullopt : std::optional(parse(text));
  } catch (const sys::Error& error) {
    value.fail(error.what(), error.remedy());
  }
}

std::uint64_t read_body_bytes(const Value& value) {
  if (value.size() > limits::captured_body_bytes) {
    value.fail("this is more than can be captured of a body",
               fmt::format("give at most {} KiB", limits::captured_body_bytes >> 10));
  }
  return value.size();
}

/// Someone who writes 500 means megabytes, and would lose the whole history at the next launch.
std::uint64_t read_keep_bytes(const Value& value) {
  constexpr std::uint64_t least = 64 << 10;
  if (value.size() > 0 && value.size() < least) {
    value.fail(fmt::format("{} bytes would keep hardly any log", value.size()),
               fmt::format(R"(give a unit, as in "500M", and at least "{}K")", least >> 10));
  }
  return value.size();
}

std::string read_header(const Value& value) {
  const bool sound =
      !value.name.empty() &&
      sys::lowercase(value.name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
          std::string::npos &&
      std::ranges::none_of(value.word(), [](unsigned char c) { return c < ' '; });
  if (!sound) value.fail("this cannot be an HTTP header", "give a plain name and one line of text");
  return value.word();
}

}  // namespace

std::vector<Key> log_keys() {
  return {
      {"log.keep_days", Who::user, replaced(DEVBOX_FIELD(log.keep_days), types::count),
       "Remove a run's log after this many days. 0 keeps it."},
      {"log.keep_size", Who::user,
       replaced(DEVBOX_FIELD(log.keep_bytes), Type{types::size.schema, read_keep_bytes}),
       "Remove a project's oldest logs beyond this size. 0 keeps them."},
      {"log.max_run_size", Who::user,
       replaced(DEVBOX_FIELD(log.max_run_bytes), Type{types::size.schema, read_keep_bytes}),
       "The most that one run may log. Past half of it, requests are totalled. 0 is no limit."},
      {"log.capture_headers", Who::trusted,
       replaced(DEVBOX_FIELD(log.capture_headers), types::boolean),
       "Store the headers of requests and responses, redacted."},
      {"log.capture_body", Who::trusted,
       replaced(DEVBOX_FIELD(log.capture_body_bytes), Type{types::size.schema, read_body_bytes}),
       "Store this many bytes of each body, redacted."},
      {"log.syslog", Who::user,
       replaced(DEVBOX_FIELD(log.syslog),
                Type{types::string_schema, read_collector<Collector::syslog>}),
       "Ship records to syslog: \"local\", or udp://, tcp:// or tls:// with HOST:PORT."},
      {"log.otlp", Who::user,
       replaced(DEVBOX_FIELD(log.otlp),
                Type{types::string_schema, read_collector<Collector::otlp>}),
       "Ship records to this OTLP/HTTP endpoint."},
      {"log.require_shipping", Who::user,
       replaced(DEVBOX_FIELD(log.require_shipping), types::boolean),
       "Start no command until the collectors have taken the run's first record."},
      {.path = "log.otlp_headers.*",
       .who = Who::user,
       .merge = replaced(DEVBOX_FIELD(log.otlp_headers[std::string(value.name)]),
                         Type{types::string_schema, read_header}),
       .description = "A header to send to the OTLP endpoint, such as Authorization.",
       .concealed = true},
  };
}

}  // namespace devbox::config
