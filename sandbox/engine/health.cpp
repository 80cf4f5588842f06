// podman leaves the timing of health checks to systemd, which no sandbox has. Without them,
// Compose would wait for ever for a service that another depends on.

#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "sandbox/containers/paths.hpp"
#include "sandbox/engine/roles.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox::engine {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using std::chrono::nanoseconds;

json ask(const std::string& container, std::string_view what) {
  const sys::Descriptor engine =
      sys::unix_socket_at(containers::socket_path, SOCK_STREAM, ::connect);
  const std::string request =
      fmt::format("GET /v5.0.0/libpod/containers/{}/{} HTTP/1.0\r\n\r\n", container, what);
  if (!engine || !sys::write_all(engine.get(), request)) return {};
  const std::string reply = sys::read_all(engine.get(), 64 << 20).value_or("");
  return json::parse(reply.substr(reply.find("\r\n\r\n")));
}

/// With Docker's defaults. Returns when the container has stopped or was started anew.
void check_health(const std::string& container) {
  const json first = ask(container, "json");
  const json check = first.at("Config").value("Healthcheck", json());
  if (!check.is_object() || check.at("Test").at(0) == "NONE") return;
  const auto time_of = [&](const char* name, nanoseconds usual) {
    const nanoseconds time(check.value(name, nanoseconds::rep{}));
    return time > 0s ? time : usual;
  };
  const nanoseconds interval = time_of("Interval", 30s);
  const auto settled = std::chrono::steady_clock::now() + time_of("StartPeriod", 0s);
  for (bool starting = true;;) {
    starting = starting && std::chrono::steady_clock::now() < settled;
    std::this_thread::sleep_for(starting ? std::min(interval, time_of("StartInterval", 5s))
                                         : interval);
    const json state = ask(container, "json").at("State");
    if (state.at("StartedAt") != first.at("State").at("StartedAt")) return;
    if (state.at("Paused") == true) continue;
    if (state.at("Running") != true) return;
    if (ask(container, "healthcheck").value("Status", "") == "healthy") starting = false;
  }
}

}  // namespace

void schedule_health_checks(const std::string& container) {
  if (::fork() != 0) return;
  // podman waits for the end of its runtime's output.
  ::close_range(0, ~0U, 0);
  for (int stream = 0; stream < 3; ++stream) ::open("/dev/null", O_RDWR);
  ::setsid();
  check_health(container);
  ::_exit(0);
}

}  // namespace devbox::sandbox::engine
