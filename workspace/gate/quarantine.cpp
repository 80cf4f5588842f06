#include "workspace/gate/quarantine.hpp"

#include <fmt/core.h>

#include "config/locations.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

Path place_in(const Path& own, const Path& origin) {
  return own / (origin.filename().native().substr(0, 200) + ".quarantined");
}

/// Messages show control characters and bytes outside UTF-8 as \xNN, which only $'...' reads back.
std::string pasteable(const std::string& word) {
  if (sys::printable(word) == word) return sys::shell_word(word);
  std::string escaped;
  for (const char c : word) escaped.append(c == '\\' || c == '\'' ? "\\" : "") += c;
  return "$'" + sys::printable(escaped) + "'";
}

}  // namespace

Quarantine::Quarantine(const Path& state)
    : directory_(state / "quarantine" / config::new_run_id()) {}

Path Quarantine::place_for(const Path& origin) {
  // A directory for each, so that nothing taken earlier lies on the way.
  const Path own = directory_ / std::to_string(++taken_);
  sys::make_private_directories(own);
  write_own_file(own / "origin", origin.native());
  return place_in(own, origin);
}

std::vector<Quarantine::Entry> Quarantine::list(const Path& state) {
  std::vector<Entry> entries;
  for (const Path& run : sys::children_of(state / "quarantine")) {
    for (const Path& own : sys::children_of(run)) {
      const Path origin = read_own_file(own / "origin");
      // A move that was cut short has left it beside its origin.
      for (const Path& place : {place_in(own, origin), Path(read_own_file(own / "aside"))}) {
        if (Snapshot::glance(place).exists()) entries.push_back({place, origin});
      }
    }
  }
  return entries;
}

std::string restoring_command(const Path& place, const Path& origin) {
  return fmt::format("mv -T {} {}", pasteable(place), pasteable(origin));
}

}  // namespace devbox::workspace
