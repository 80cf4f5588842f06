#pragma once

#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <sys/epoll.h>

#include <array>
#include <span>

#include "proxy/io/dead_peer_detector.hpp"

namespace devbox::proxy {

/// Reports changes of the loop's sockets. Asio's own wait costs a system call and an allocation
/// each time, so the sockets stand in one edge-triggered epoll set, and Asio waits for that.
class Poller {
 public:
  class Watcher {
   public:
    /// `events` is all that the socket is ready for. It may add and remove any watcher.
    virtual void changed(std::uint32_t events) = 0;

   protected:
    ~Watcher() = default;
  };

  explicit Poller(asio::io_context& context);

  void add(int socket, Watcher& watcher);
  /// Has the socket's present state reported, and not only its next change.
  void look_again(int socket, Watcher& watcher);
  void remove(int socket, const Watcher& watcher);

  DeadPeerDetector& dead_peers() { return dead_peers_; }

 private:
  int control(int operation, int socket, Watcher* watcher);
  void wait();

  asio::posix::basic_stream_descriptor<Executor> set_;
  std::array<epoll_event, 128> events_{};
  std::span<epoll_event> unreported_;
  DeadPeerDetector dead_peers_;
};

}  // namespace devbox::proxy
