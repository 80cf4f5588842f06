#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "sys/events/acceptor.hpp"
#include "sys/file.hpp"

namespace devbox::sandbox {

/// Serves a socket inside the sandbox by talking to one on the host, with a thread for each
/// connection. The sandbox never holds the host's socket itself.
class SocketProxy {
 public:
  /// Both sockets block. They are shut down when it returns, and when this ends.
  using Filter = std::function<void(int client, int service)>;

  SocketProxy(sys::EventLoop& loop, const sys::Path& inside, const sys::Path& host, Filter filter);
  /// `connect` returns a socket that does not block, or none.
  SocketProxy(sys::EventLoop& loop, sys::Descriptor listener,
              std::function<sys::Descriptor()> connect, Filter filter);
  ~SocketProxy();

 private:
  struct Connection {
    void shut_down() const;

    sys::Descriptor client;
    sys::Descriptor service;
    std::atomic<bool> over = false;
    std::jthread thread;
  };

  void accept(sys::Descriptor client);

  std::function<sys::Descriptor()> connect_;
  Filter filter_;
  std::list<Connection> connections_;
  sys::Acceptor acceptor_;
};

/// An HTTP request's head, and what has come with it. Empty if there is none.
std::string read_head(int client);

/// Copies what `service` sends to `client` until either is gone, and with `both_ways` the reverse.
void pass_bytes(int client, int service, bool both_ways);

}  // namespace devbox::sandbox
