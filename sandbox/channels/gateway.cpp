#include "sandbox/channels/gateway.hpp"

#include <poll.h>

#include <array>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox {

Gateway::Gateway(const sys::Path& inside, sys::Path host, Conversation conversation)
    : host_(std::move(host)),
      conversation_(std::move(conversation)),
      listener_(sys::unix_socket_at(inside, SOCK_STREAM | SOCK_NONBLOCK, ::bind)) {
  if (!listener_ || ::listen(listener_.get(), SOMAXCONN) != 0) {
    sys::throw_errno("cannot open a socket in the sandbox for " + host_.native());
  }
  worker_.emplace([this](int stop) {
    std::array<pollfd, 2> watched{{{stop, POLLIN}, {listener_.get(), POLLIN}}};
    while (::poll(watched.data(), watched.size(), -1) <= 0 || watched[0].revents == 0) accept();
  });
}

Gateway::~Gateway() {
  worker_.reset();
  for (const Connection& connection : connections_) connection.shut_down();
}

void Gateway::Connection::shut_down() const {
  ::shutdown(client.get(), SHUT_RDWR);
  ::shutdown(service.get(), SHUT_RDWR);
}

void Gateway::accept() {
  connections_.remove_if([](const Connection& connection) { return connection.over.load(); });
  sys::Descriptor client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client || connections_.size() >= config::limits::channel_connections) return;
  sys::Descriptor service = sys::unix_socket_at(host_, SOCK_STREAM, ::connect);
  if (!service) return;
  Connection& connection = connections_.emplace_back(std::move(client), std::move(service));
  try {
    connection.thread = std::jthread([this, &connection] {
      conversation_(connection.client.get(), connection.service.get());
      connection.shut_down();
      connection.over = true;
    });
  } catch (const std::system_error&) {
    connections_.pop_back();
  }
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
