#pragma once

#include "sys/descriptor.hpp"
#include "sys/events/loop.hpp"

namespace devbox::sys {

/// Takes the connections of a listening socket, on an event loop.
class Acceptor {
 public:
  /// It gets a blocking socket. If it throws, that connection is dropped.
  using Accept = std::function<void(Descriptor)>;

  Acceptor(EventLoop& loop, Descriptor listener, Accept accept);

 private:
  void await();
  void take();

  Descriptor listener_;
  Accept accept_;
  Watch watch_;
  Timer retry_;
};

}  // namespace devbox::sys
