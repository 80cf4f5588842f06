#include "audit/event.hpp"

namespace devbox::audit {

void add_event_members(JsonObject& line, const Event& event) {
  const auto text = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) line.text(name, value);
  };
  line.time("time", event.time);
  text("run", event.run);
  text("detail", event.detail);
  if (event.exit) line.number("exit", *event.exit);
  text("command", event.info.command);
  text("profile", event.info.profile);
  text("mode", event.info.mode);
  text("backend", event.info.backend);
  if (event.kind != events::start) return;
  line.texts("profile_rules", event.info.profile_rules).texts("grants", event.info.grants);
}

}  // namespace devbox::audit
