#include "proxy/io/poller.hpp"

#include <algorithm>

#include "sys/error.hpp"

namespace devbox::proxy {

Poller::Poller(asio::io_context& context)
    : set_(context.get_executor(),
           sys::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot start the proxy")),
      dead_peers_(context) {
  wait();
}

int Poller::control(int operation, int socket, Watcher* watcher) {
  epoll_event event{EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, {.ptr = watcher}};
  return ::epoll_ctl(set_.native_handle(), operation, socket, &event);
}

void Poller::add(int socket, Watcher& watcher) {
  sys::checked(control(EPOLL_CTL_ADD, socket, &watcher), "cannot watch a socket");
}

void Poller::look_again(int socket, Watcher& watcher) { control(EPOLL_CTL_MOD, socket, &watcher); }

void Poller::remove(int socket, const Watcher& watcher) {
  control(EPOLL_CTL_DEL, socket, nullptr);
  for (epoll_event& event : unreported_) {
    if (event.data.ptr == &watcher) event.data.ptr = nullptr;
  }
}

void Poller::wait() {
  set_.async_wait(set_.wait_read, [this](const boost::system::error_code& error) {
    if (error) return;
    const int count =
        ::epoll_wait(set_.native_handle(), events_.data(), static_cast<int>(events_.size()), 0);
    unreported_ = std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)));
    for (const epoll_event& event : unreported_) {
      if (event.data.ptr != nullptr) static_cast<Watcher*>(event.data.ptr)->changed(event.events);
    }
    unreported_ = {};
    wait();
  });
}

}  // namespace devbox::proxy
