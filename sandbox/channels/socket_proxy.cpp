#include "sandbox/channels/socket_proxy.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/thread.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox {
namespace {

sys::Descriptor listen_inside(const sys::Path& inside, const sys::Path& host) {
  sys::Descriptor listener = sys::unix_socket_at(inside, SOCK_STREAM, ::bind);
  if (!listener || ::listen(listener.get(), SOMAXCONN) != 0)
    sys::throw_errno("cannot open a socket in the sandbox for " + host.native());
  return listener;
}

}  // namespace

SocketProxy::SocketProxy(sys::EventLoop& loop, const sys::Path& inside, const sys::Path& host,
                         Filter filter)
    : SocketProxy(
          loop, listen_inside(inside, host),
          [host] { return sys::unix_socket_at(host, SOCK_STREAM | SOCK_NONBLOCK, ::connect); },
          std::move(filter)) {}

SocketProxy::SocketProxy(sys::EventLoop& loop, sys::Descriptor listener,
                         std::function<sys::Descriptor()> connect, Filter filter)
    : connect_(std::move(connect)),
      filter_(std::move(filter)),
      acceptor_(loop, std::move(listener), std::bind_front(&SocketProxy::accept, this)) {}

SocketProxy::~SocketProxy() {
  for (const Connection& connection : connections_) connection.shut_down();
}

void SocketProxy::Connection::shut_down() const {
  ::shutdown(client.get(), SHUT_RDWR);
  ::shutdown(service.get(), SHUT_RDWR);
}

void SocketProxy::accept(sys::Descriptor client) {
  connections_.remove_if([](const Connection& connection) { return connection.over.load(); });
  if (connections_.size() >= config::limits::channel_connections) return;
  // A service that accepts no more must not hold up the loop.
  sys::Descriptor service = connect_();
  if (!service || ::fcntl(service.get(), F_SETFL, 0) != 0) return;
  Connection& connection = connections_.emplace_back(std::move(client), std::move(service));
  try {
    connection.thread = sys::start_thread([this, &connection] {
      filter_(connection.client.get(), connection.service.get());
      connection.shut_down();
      connection.over = true;
    });
  } catch (const std::system_error&) {
    connections_.pop_back();
  }
}

std::string read_head(int client) {
  std::string head;
  std::array<char, 4096> block;
  while (head.find("\r\n\r\n") == std::string::npos) {
    const ssize_t count = ::recv(client, block.data(), block.size(), 0);
    if (count <= 0 || head.size() > config::limits::head_bytes) return {};
    head.append(block.data(), static_cast<std::size_t>(count));
  }
  return head;
}

void pass_bytes(int client, int service, bool both_ways) {
  std::array<pollfd, 2> watched{{{service, POLLIN}, {client, both_ways ? short{POLLIN} : short{}}}};
  std::array<char, 16384> block;
  while (TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)) > 0) {
    const bool from_service = watched[0].revents != 0;
    if (!from_service && !both_ways) return;
    const ssize_t count = ::recv(from_service ? service : client, block.data(), block.size(), 0);
    if (count <= 0 || !sys::write_all(from_service ? client : service,
                                      {block.data(), static_cast<std::size_t>(count)})) {
      return;
    }
  }
}

}  // namespace devbox::sandbox
