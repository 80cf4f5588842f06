// A client's bytes up to a NUL, then the daemon's: the daemon hears nothing, or one request that
// only reads and has none of the client's fields.
#include "sandbox/channels/docker.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "sys/file.hpp"
#include "sys/text.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

/// A connection whose peer has said all that it has to say.
struct Filter {
  explicit Filter(std::string_view said) {
    std::array<int, 2> ends{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    gateway = sys::Descriptor(ends[0]);
    peer = sys::Descriptor(ends[1]);
    // No more than a socket takes without a reader.
    require(sys::write_all(peer.get(), said.substr(0, 8192)));
    ::shutdown(peer.get(), SHUT_WR);
  }

  std::string heard() const {
    ::shutdown(gateway.get(), SHUT_WR);
    return sys::read_all(peer.get(), SIZE_MAX).value();
  }

  sys::Descriptor gateway;
  sys::Descriptor peer;
};

}  // namespace

void examine(std::string_view input) {
  const std::size_t middle = std::min(input.find('\0'), input.size());
  const Filter client(input.substr(0, middle));
  const Filter daemon(input.substr(std::min(middle + 1, input.size())));
  sandbox::filter_docker(client.gateway.get(), daemon.gateway.get());

  const std::string request = daemon.heard();
  if (request.empty()) return require(client.heard().starts_with("HTTP/1.1 403"));
  require(request.starts_with("GET /") || request.starts_with("HEAD /"));
  require(request.ends_with(" HTTP/1.0\r\nHost: docker\r\n\r\n"));
  require(std::ranges::count(request, '\n') == 3 && std::ranges::count(request, ' ') == 3);
  const std::string_view path = sys::split(request, ' ')[1];
  require(path.find('%') >= path.find('?') && path.find("/.") >= path.find('?'));
}

}  // namespace devbox::fuzz
