#pragma once

#include <mutex>

#include "sys/ipc/codec.hpp"

/// The one way in which devbox's processes talk to each other. A message is a plain struct of what
/// codec.hpp lists. One that names a `Reply` is a call:
///
///     struct Open {
///       using Reply = sys::Descriptor;
///       sys::Path path;
///     };
///
///     sys::Descriptor file = channel.call(Open{path});                    // on one end
///     Handlers().on<Open>([](Open open) { return ...; }).serve(channel);  // on the other
///
/// Neither end trusts the other: what arrives is bounded and of its type. Whether it is allowed, a
/// path for example, is for the handler to check.
namespace devbox::sys::ipc {

/// The `Reply` of a call that returns nothing.
struct Done {};

template <typename M>
concept Call = requires { typename M::Reply; };

/// The most that an end takes in one message. More ends the channel.
struct Limits {
  std::size_t bytes;
  std::size_t descriptors = 0;
};

/// For a child's end, whose peer is devbox itself.
inline constexpr Limits unlimited{SIZE_MAX, SIZE_MAX};

/// What a call throws if the channel ends before the reply.
class Disconnected : public Error {
 public:
  using Error::Error;
};

/// The reply to a call of type `M`, as it travels.
template <Call M>
struct ReplyTo {
  typename M::Reply value;
};

/// The reply to a call that threw.
struct Failure {
  std::string cause;
  std::string remedy;
};

/// A message that has arrived and is not yet decoded.
class Envelope {
 public:
  /// Empty if it has none.
  std::string_view name();

  /// Throws `Malformed` unless it holds an `M` and nothing else. It gives up its descriptors.
  template <typename M>
  M open() {
    Decoder in(bytes_, descriptors_);
    if (in.text() != name_of<M>()) throw Malformed();
    M message = decode<M>(in);
    in.finish();
    return message;
  }

  /// The same for the reply to an `M`. Throws a `Failure` as an `Error`.
  template <Call M>
  typename M::Reply open_reply() {
    throw_if_failure();
    return open<ReplyTo<M>>().value;
  }

 private:
  friend class Channel;

  void throw_if_failure();

  std::string bytes_;
  std::vector<Descriptor> descriptors_;
};

/// One end of a SOCK_SEQPACKET socket, such as `make_socket_pair` gives. Calls go in one direction
/// only, since a caller takes the next message for its reply; for both, use two channels. Any
/// thread may send or call, and one at a time may receive.
class Channel {
 public:
  /// `peer` names the other end in errors: "the proxy".
  Channel(Descriptor socket, Limits limits, std::string peer = "devbox")
      : socket_(std::move(socket)), limits_(limits), peer_(std::move(peer)) {}

  /// Waits while the peer does not read. False if the channel has ended.
  template <typename M>
  bool send(const M& message) {
    return send_encoded(encoded(message));
  }

  /// Waits for the reply. Throws an `Error` with the cause and the remedy that the handler threw,
  /// or `Disconnected`, or `Malformed`.
  template <Call M>
  typename M::Reply call(const M& request) {
    return exchange(encoded(request)).template open_reply<M>();
  }

  /// Answers the oldest call that is still open. For `Handlers::defer`.
  template <Call M>
  bool reply(typename M::Reply value = {}) {
    return send(ReplyTo<M>{std::move(value)});
  }

  /// Waits for a message. Nothing if the channel has ended.
  std::optional<Envelope> receive() { return receive(0); }

  /// Ends the channel, and every wait on either end of it.
  void shut_down();

  // For event loops.

  int descriptor() const { return socket_.get(); }
  /// Never waits: nothing unless a whole message has come.
  std::optional<Envelope> try_receive();
  /// Never waits: false, with nothing sent, if there is no room. For messages of a few KiB.
  template <typename M>
  bool try_send(const M& message) {
    return try_send_encoded(encoded(message));
  }
  /// Whether a receive has met the end of the channel.
  bool has_ended() const { return ended_; }

 private:
  template <typename M>
  static Encoder encoded(const M& message) {
    Encoder out;
    out.text(name_of<M>());
    encode(out, message);
    return out;
  }

  bool send_encoded(const Encoder& message);
  bool try_send_encoded(const Encoder& message);
  Envelope exchange(const Encoder& request);
  std::optional<Envelope> receive(int flags);

  Descriptor socket_;
  Limits limits_;
  std::string peer_;
  std::mutex sending_;
  std::mutex calling_;
  bool ended_ = false;
  Envelope arriving_;
};

}  // namespace devbox::sys::ipc
