#pragma once

#include <map>

#include "sandbox/vm/link/poller.hpp"
#include "sys/ipc/codec.hpp"

namespace devbox::sandbox::vm {

/// Messages as sys/ipc has them, but without descriptors, over the serial port between the relay
/// and the guest. Nothing waits. It throws once the peer has gone or has broken a rule.
class Link {
 public:
  /// `most_bytes` bounds one message from the peer.
  Link(sys::Descriptor port, std::size_t most_bytes);

  template <typename M>
  void send(const M& message) {
    sys::ipc::Encoder out;
    out.text(sys::ipc::name_of<M>());
    encode(out, message);
    queue(out.bytes);
  }

  template <typename M>
  void on(std::function<void(M)> handle) {
    handlers_[sys::ipc::name_of<M>()] = [handle = std::move(handle)](sys::ipc::Decoder& in) {
      M message = sys::ipc::decode<M>(in);
      in.finish();
      handle(std::move(message));
    };
  }

  /// Sends what it can, so it comes last in a round.
  void watch(Poller& poller);
  /// Whether what can wait should not be sent now.
  bool is_congested() const;

 private:
  void queue(std::string_view message);
  void flush();
  void receive();

  sys::Descriptor port_;
  std::size_t most_bytes_;
  std::map<std::string_view, std::function<void(sys::ipc::Decoder&)>> handlers_;
  std::string arrived_;
  std::string unsent_;
};

}  // namespace devbox::sandbox::vm
