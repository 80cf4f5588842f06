#include "sandbox/channels/docker.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/socket.h>

#include <algorithm>

#include "sandbox/channels/socket_proxy.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

constexpr std::string_view head_end = "\r\n\r\n";
constexpr std::size_t longest_inspection = 16 << 20;

/// No escape, empty segment or dot segment: the daemon has one way to read such a path.
bool is_plain_segment(std::string_view segment) {
  return !segment.empty() && segment.front() != '.' && std::ranges::all_of(segment, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_.-:@").find(c) != std::string_view::npos;
  });
}

bool is_version(std::string_view segment) {
  return segment.size() > 1 && segment[0] == 'v' &&
         segment.find_first_not_of("0123456789.", 1) == std::string_view::npos;
}

void reply(int client, std::string_view status, const nlohmann::json& body) {
  const std::string text = body.dump() + "\n";
  std::ignore =
      sys::write_all(client, fmt::format("HTTP/1.1 {}\r\nContent-Type: application/json\r\n"
                                         "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                                         status, text.size(), text));
}

void pass_inspection(int client, int daemon) {
  const std::string response = sys::read_all(daemon, longest_inspection).value_or("");
  const std::size_t body = std::min(response.find(head_end), response.size());
  const auto without_variables = [](int, nlohmann::json::parse_event_t event,
                                    nlohmann::json& item) {
    return event != nlohmann::json::parse_event_t::key || item != "Env";
  };
  const auto document = nlohmann::json::parse(response.substr(body), without_variables, false);
  const std::string status_line = response.substr(0, response.find('\r'));
  if (document.is_discarded() || status_line.find(' ') == std::string::npos) {
    return reply(client, "502 Bad SocketProxy",
                 {{"message", "devbox cannot read the daemon's reply"}});
  }
  reply(client, status_line.substr(status_line.find(' ') + 1), document);
}

}  // namespace

DockerCall classify_docker_call(std::string_view method, std::string_view target) {
  const auto visible = [](char c) { return c > ' ' && c < 0x7f; };
  if (!target.starts_with('/') || !std::ranges::all_of(target, visible)) return DockerCall::refused;
  auto path = sys::split(target.substr(1, target.find('?') - 1), '/');
  if (path.size() > 1 && is_version(path[0])) path.erase(path.begin());
  if (!std::ranges::all_of(path, is_plain_segment)) return DockerCall::refused;

  const std::string_view kind = path.front();
  const std::string_view verb = path.back();
  if (method != "GET" && !(method == "HEAD" && kind == "_ping")) return DockerCall::refused;
  const bool of_container = kind == "containers" && path.size() == 3;
  const bool lists = path.size() == 1 ? kind == "_ping" || kind == "version" || kind == "networks"
                                      : path.size() == 2 && verb == "json" &&
                                            (kind == "containers" || kind == "images");
  if (lists || (of_container && verb == "logs")) return DockerCall::listing;
  // An image's name may have slashes.
  const bool inspects = verb == "json" && (of_container || kind == "images");
  return inspects ? DockerCall::inspection : DockerCall::refused;
}

void refuse_docker(int client, const std::string& message) {
  read_head(client);
  reply(client, "503 Service Unavailable", {{"message", sys::printable(message)}});
}

void filter_docker(int client, int daemon) {
  const std::string head = read_head(client);
  const auto words = sys::split(std::string_view(head).substr(0, head.find('\r')), ' ');
  const auto call =
      words.size() == 3 ? classify_docker_call(words[0], words[1]) : DockerCall::refused;
  if (call == DockerCall::refused) {
    return reply(
        client, "403 Forbidden",
        {{"message", "devbox allows only listing, logs and inspection of Docker's objects"}});
  }
  // HTTP/1.0 gets a reply without chunks, which ends with the connection.
  if (!sys::write_all(daemon,
                      fmt::format("{} {} HTTP/1.0\r\nHost: docker\r\n\r\n", words[0], words[1])))
    return;
  if (call == DockerCall::inspection) return pass_inspection(client, daemon);
  pass_bytes(client, daemon, false);
}

}  // namespace devbox::sandbox
