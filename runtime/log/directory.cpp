#include "runtime/log/directory.hpp"

#include "sys/say.hpp"

namespace devbox::runtime {

sys::Path log_directory(const config::Locations& locations) {
  return locations.project_state / "logs";
}

audit::Warn warn_on_stderr() {
  constexpr int most = 20;
  return [said = 0](const std::string& warning) mutable {
    if (said <= most)
      sys::say(said++ < most ? warning : "further damage is skipped without a word");
  };
}

}  // namespace devbox::runtime
