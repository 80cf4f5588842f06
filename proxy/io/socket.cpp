#include "proxy/io/socket.hpp"

#include "proxy/io/poller.hpp"

namespace devbox::proxy {

struct Socket::State final : Poller::Watcher {
  State(int given, Wakeup& first) : fd(given), poller(first.loop().poller()), wakeup(&first) {
    poller.add(fd, *this);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { poller.remove(fd, *this); }

  void changed(std::uint32_t events) override {
    constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
    reads_stop_short |= (events & (broken | EPOLLRDHUP | EPOLLPRI)) != 0;
    const bool to_read = (events & (broken | EPOLLIN)) != 0 && !std::exchange(readable, true);
    const bool to_write = (events & (broken | EPOLLOUT)) != 0 && !std::exchange(writable, true);
    if (to_read || to_write) wakeup->notify_now();
  }

  void await(bool& ready) {
    if (std::exchange(ready, false)) poller.look_again(fd, *this);
  }

  sys::Descriptor owned;
  int fd;
  Poller& poller;
  std::optional<DeadPeerDetector::Watch> watch;
  Wakeup* wakeup;
  bool readable = true;
  bool writable = true;
  /// A read stops before the end of the stream, an error or urgent data, which then get no event
  /// of their own.
  bool reads_stop_short = false;
};

Socket::Socket(sys::Descriptor descriptor, Wakeup& wakeup) : Socket(descriptor.get(), wakeup) {
  state_->owned = std::move(descriptor);
}

Socket::Socket(int borrowed, Wakeup& wakeup) : state_(std::make_unique<State>(borrowed, wakeup)) {}

Socket::Socket(Socket&&) noexcept = default;
Socket& Socket::operator=(Socket&&) noexcept = default;
Socket::~Socket() = default;

int Socket::fd() const { return state_->fd; }
void Socket::attach(Wakeup& wakeup) { state_->wakeup = &wakeup; }
void Socket::detect_dead_peer() { state_->watch.emplace(state_->poller.dead_peers(), fd()); }
bool Socket::readable() const { return state_->readable; }
bool Socket::writable() const { return state_->writable; }
void Socket::await_readable() { state_->await(state_->readable); }
void Socket::await_writable() { state_->await(state_->writable); }

void Socket::note_short_read() {
  if (state_->reads_stop_short) await_readable();
  state_->readable = false;
}

}  // namespace devbox::proxy
