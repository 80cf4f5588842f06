#pragma once

#include <memory>
#include <string>

#include "proxy/io/buffer.hpp"
#include "proxy/io/socket.hpp"
#include "proxy/io/status.hpp"

struct ssl_st;
struct bio_st;

namespace devbox::proxy {

struct FreeTls {
  void operator()(ssl_st* connection) const;
};
using Tls = std::unique_ptr<ssl_st, FreeTls>;

/// A buffered TCP connection, plain or under TLS. No call waits.
class Stream {
 public:
  explicit Stream(Socket socket);

  void attach(Wakeup& wakeup) { socket_.attach(wakeup); }

  /// Puts TLS under all that follows. Input not yet consumed is the start of the handshake.
  void start_tls(Tls tls);
  /// Advances the handshake; `ok` when it is complete.
  Io handshake();
  ssl_st* tls() const { return tls_.get(); }

  /// Adds to `input`; `ok` if it grew. Invalidates views of the input.
  Io fill();
  std::string_view input() const { return input_.view(); }
  void consume(std::size_t count) { input_.consume(count); }
  /// Whether `fill` could give more without a further notification.
  bool may_have_input() const { return socket_.readable() || read_state_ != Io::ok; }
  /// Whether the peer has neither spoken nor left. `ask_kernel` also sees what has just happened.
  bool is_quiet(bool ask_kernel);

  void write(std::string_view bytes);
  /// Ends this direction once what is queued has left, with TLS's closing alert if `announce`.
  void finish(bool announce = true);
  /// `ok` when nothing is queued any more.
  Io flush();
  std::size_t queued() const { return plain_output_.size() + wire_output_.size(); }
  /// Makes the close a reset, which no peer takes for the end of a message.
  void reset_on_close();

  /// Moves input to `target`, which must be flushed; between plain sockets without a copy.
  Io forward(Stream& target, std::uint64_t& moved);

  /// After `closed`: the peer left without TLS's closing alert.
  bool closed_abruptly() const { return abrupt_; }
  /// After `failed`: the cause.
  const std::string& error() const { return error_; }
  /// After `failed`: OpenSSL's reason code, or 0.
  int tls_error() const { return tls_error_; }

 private:
  static bio_st* make_bio(Stream& stream);

  Io receive(Buffer& target);
  Io after_read(long count);
  Io copy(Stream& target, std::uint64_t& moved);
  Io decrypt();
  void encrypt(std::string_view bytes);
  void encrypt_queued();
  Io tls_failed();

  Socket socket_;
  Buffer wire_input_;  ///< TLS records not yet decrypted.
  Buffer input_;
  Buffer plain_output_;  ///< Small writes that will share a TLS record.
  Buffer wire_output_;
  Tls tls_;
  Io read_state_ = Io::ok;  ///< `closed` and `failed` last.
  bool write_failed_ = false;
  bool finished_ = false;
  bool must_shut_down_ = false;
  bool abrupt_ = false;
  bool spliced_in_vain_ = false;
  std::string error_;
  int tls_error_ = 0;
};

}  // namespace devbox::proxy
