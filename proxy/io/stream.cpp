#include "proxy/io/stream.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <cstring>
#include <system_error>
#include <utility>

namespace devbox::proxy {
namespace {

constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr int splice_bytes = 256 << 10;

/// One pipe serves every tunnel, because `forward` always leaves it empty.
const sys::Pipe& splice_pipe() {
  thread_local const sys::Pipe pipe = [] {
    sys::Pipe made = sys::make_pipe();
    ::fcntl(made.write.get(), F_SETPIPE_SZ, splice_bytes);
    return made;
  }();
  return pipe;
}

}  // namespace

void FreeTls::operator()(ssl_st* connection) const { SSL_free(connection); }

Stream::Stream(Socket socket) : socket_(std::move(socket)) {
  const int on = 1;
  ::setsockopt(socket_.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// OpenSSL works on the buffers and not on the socket, so that one system call moves many records
// and a write never has to be repeated.
bio_st* Stream::make_bio(Stream& stream) {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "devbox");
    BIO_meth_set_read_ex(made, [](BIO* bio, char* target, std::size_t room, std::size_t* count) {
      Buffer& source = static_cast<Stream*>(BIO_get_data(bio))->wire_input_;
      *count = source.view().copy(target, room);
      source.consume(*count);
      BIO_clear_retry_flags(bio);
      if (*count == 0) BIO_set_retry_read(bio);
      return *count > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(
        made, [](BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
          static_cast<Stream*>(BIO_get_data(bio))->wire_output_.append({bytes, size});
          *count = size;
          return 1;
        });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  BIO* bio = BIO_new(method);
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &stream);
  BIO_set_init(bio, 1);
  return bio;
}

void Stream::start_tls(Tls tls) {
  wire_input_.append(input_.view());
  input_.consume(input_.size());
  input_.shrink();
  tls_ = std::move(tls);
  BIO* bio = make_bio(*this);
  SSL_set_bio(tls_.get(), bio, bio);
}

Io Stream::handshake() {
  for (;;) {
    const bool heard = !wire_input_.empty();
    const int result = SSL_do_handshake(tls_.get());
    const bool broken = result <= 0 && SSL_get_error(tls_.get(), result) != SSL_ERROR_WANT_READ;
    if (broken) tls_failed();
    // Nagle's algorithm holds the peer's next piece back until the last is acknowledged: for 40 ms,
    // if the kernel waits for an answer to carry that.
    if (const int on = 1; heard && wire_input_.empty() && wire_output_.empty())
      ::setsockopt(socket_.fd(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    wire_input_.shrink();
    flush();
    if (broken) return Io::failed;
    if (result == 1) return Io::ok;
    if (const Io read = receive(wire_input_); read != Io::ok) return read;
  }
}

Io Stream::tls_failed() {
  const unsigned long code = ERR_peek_error();
  const char* text = ERR_reason_error_string(code);
  error_ = text != nullptr ? text : "TLS error";
  tls_error_ = ERR_GET_REASON(code);
  // A queue that is not empty would turn the next connection's "want read" into a failure.
  ERR_clear_error();
  wire_input_.consume(wire_input_.size());
  return read_state_ = Io::failed;
}

Io Stream::after_read(long count) {
  if (count > 0) return Io::ok;
  if (count == 0 && tls_ && SSL_has_pending(tls_.get()) == 1) {
    error_ = "it ends in the middle of a TLS record";
    return read_state_ = Io::failed;
  }
  if (count == 0) {
    abrupt_ = tls_ != nullptr;
    return read_state_ = Io::closed;
  }
  if (errno == EAGAIN) {
    socket_.await_readable();
    return Io::blocked;
  }
  error_ = std::generic_category().message(errno);
  return read_state_ = Io::failed;
}

Io Stream::receive(Buffer& target) {
  if (read_state_ != Io::ok) return read_state_;
  if (!socket_.readable()) return Io::blocked;
  const ssize_t count =
      ::recv(socket_.fd(), target.prepare(Buffer::batch).data(), Buffer::batch, 0);
  // The kernel reports a reset once. If a write took that report, reads see a clean end.
  if (count == 0 && write_failed_) return read_state_ = Io::failed;
  const Io result = after_read(count);
  if (count > 0) target.commit(static_cast<std::size_t>(count));
  if (count > 0 && std::cmp_less(count, Buffer::batch)) socket_.note_short_read();
  target.shrink();
  return result;
}

Io Stream::decrypt() {
  const std::size_t before = input_.size();
  const std::size_t queued_before = wire_output_.size();
  while (!wire_input_.empty()) {
    // With room for a whole record and no read-ahead, OpenSSL keeps no plain text back.
    const std::span<char> room = input_.prepare(record_bytes);
    std::size_t count = 0;
    if (SSL_read_ex(tls_.get(), room.data(), room.size(), &count) == 1) {
      input_.commit(count);
      continue;
    }
    const int error = SSL_get_error(tls_.get(), 0);
    if (error == SSL_ERROR_ZERO_RETURN) {
      read_state_ = Io::closed;
      wire_input_.consume(wire_input_.size());
    } else if (error != SSL_ERROR_WANT_READ) {
      tls_failed();
    }
  }
  // Reading can queue answers, such as a refusal to renegotiate, for a peer that never takes them.
  if (wire_output_.size() > std::max(queued_before, 4 * Buffer::batch)) tls_failed();
  wire_input_.shrink();
  input_.shrink();
  if (input_.size() > before) return Io::ok;
  return read_state_ == Io::ok ? Io::blocked : read_state_;
}

Io Stream::fill() {
  input_.shrink();
  if (!tls_) return receive(input_);
  if (wire_input_.empty()) {
    if (const Io read = receive(wire_input_); read != Io::ok) return read;
  }
  const Io result = decrypt();
  // Records without data, such as session tickets, may have more behind them.
  if (result == Io::blocked) socket_.await_readable();
  return result;
}

bool Stream::is_quiet(bool ask_kernel) {
  if (!input_.empty() || fill() != Io::blocked) return false;
  char byte = 0;
  return !ask_kernel || (::recv(socket_.fd(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN);
}

void Stream::encrypt(std::string_view bytes) {
  std::size_t count = 0;
  if (write_failed_ || SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count) == 1) return;
  ERR_clear_error();
  write_failed_ = true;
}

void Stream::encrypt_queued() {
  if (plain_output_.empty()) return;
  encrypt(plain_output_.view());
  plain_output_.consume(plain_output_.size());
  plain_output_.shrink();
}

void Stream::write(std::string_view bytes) {
  if (write_failed_) return;
  if (!tls_) return wire_output_.append(bytes);
  if (bytes.size() < record_bytes) return plain_output_.append(bytes);
  encrypt_queued();
  encrypt(bytes);
}

void Stream::finish(bool announce) {
  if (std::exchange(finished_, true)) return;
  encrypt_queued();
  if (tls_ && announce && SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  must_shut_down_ = true;
}

Io Stream::flush() {
  encrypt_queued();
  if (!write_failed_ && !wire_output_.empty() && socket_.writable()) {
    const std::string_view bytes = wire_output_.view();
    const ssize_t count = ::send(socket_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) wire_output_.consume(static_cast<std::size_t>(count));
    if (count < 0 && errno != EAGAIN) {
      if (error_.empty()) error_ = std::generic_category().message(errno);
      write_failed_ = true;
    } else if (!wire_output_.empty()) {
      socket_.await_writable();
    }
  }
  if (write_failed_) return Io::failed;
  if (!wire_output_.empty()) return Io::blocked;
  wire_output_.shrink();
  if (std::exchange(must_shut_down_, false)) ::shutdown(socket_.fd(), SHUT_WR);
  return Io::ok;
}

void Stream::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket_.fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Io Stream::copy(Stream& target, std::uint64_t& moved) {
  const Io read = input_.empty() ? fill() : Io::ok;
  moved += input_.size();
  target.write(input());
  consume(input_.size());
  return read;
}

Io Stream::forward(Stream& target, std::uint64_t& moved) {
  if (tls_ || target.tls_ || !input_.empty() || write_failed_) return copy(target, moved);
  input_.shrink();
  if (read_state_ != Io::ok) return read_state_;
  if (!socket_.readable()) return Io::blocked;

  const sys::Pipe& pipe = splice_pipe();
  const ssize_t count =
      ::splice(socket_.fd(), nullptr, pipe.write.get(), nullptr, splice_bytes, SPLICE_F_NONBLOCK);
  // splice stops for good at urgent data, as if at the end or with nothing to read. recv passes it.
  const bool in_vain = count < 0 && errno == EAGAIN;
  const bool twice_in_vain = std::exchange(spliced_in_vain_, in_vain) && in_vain;
  if (count == 0 || twice_in_vain) return copy(target, moved);
  if (count < 0) return after_read(count);
  auto rest = static_cast<std::size_t>(count);
  moved += rest;
  const ssize_t sent =
      ::splice(pipe.read.get(), nullptr, target.socket_.fd(), nullptr, rest, SPLICE_F_NONBLOCK);
  // What the target does not take now goes to its queue, where `flush` also finds any error.
  if (sent > 0) rest -= static_cast<std::size_t>(sent);
  if (rest > 0) {
    const ssize_t kept = ::read(pipe.read.get(), target.wire_output_.prepare(rest).data(), rest);
    if (std::cmp_not_equal(kept, rest)) std::terminate();
    target.wire_output_.commit(rest);
  }
  return Io::ok;
}

}  // namespace devbox::proxy
