#pragma once

#include <optional>
#include <string>

#include "audit/json_text.hpp"
#include "audit/run_info.hpp"

namespace devbox::audit {

namespace events {
inline constexpr std::string_view start = "start";
inline constexpr std::string_view end = "end";
inline constexpr std::string_view policy = "policy";
inline constexpr std::string_view outside = "outside";
}  // namespace events

/// A record of something other than traffic: the start or end of a run, a change of policy, or a
/// command that ran outside the sandbox.
struct Event {
  std::string kind;
  Time time = now();
  std::string detail;
  std::optional<std::uint64_t> exit;  ///< Of a run's end.
  RunInfo info;                       ///< Of a run's start.

  /// Readers fill these in.
  std::string run;
  std::string project;
  std::string chain;
};

/// Adds the members that a log stores of `event`, but for its kind.
void add_event_members(JsonObject& line, const Event& event);

}  // namespace devbox::audit
