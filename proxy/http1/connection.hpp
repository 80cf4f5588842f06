#pragma once

#include <chrono>
#include <memory>

#include "proxy/http1/reader.hpp"
#include "proxy/io/stream.hpp"

namespace devbox::proxy::http1 {

/// An HTTP/1.1 connection: the HttpStream of one exchange after another. It never passes on the
/// peer's bytes of framing; it writes its own.
class Connection : public HttpStream {
 public:
  ~Connection() override;

  Part receive() override;
  void send(const Part& part) override;
  Io flush() override { return stream_->flush(); }

  Stream& stream() { return *stream_; }
  std::unique_ptr<Stream> release() { return std::move(stream_); }
  /// Whether any of the current message has been received.
  bool started() const { return reader_.started(); }
  /// Whether both messages are complete and the connection may carry another exchange.
  bool reusable() const;
  bool sent_whole_message() const { return sending_ == Sending::done; }
  /// Whether all that the peer is known to have sent has been read.
  bool drained() const { return reader_.done() && stream_->input().empty(); }

 protected:
  enum class Sending { nothing, counted, chunks, until_close, done };

  Connection(std::unique_ptr<Stream> stream, Reader::Reads reads);

  virtual void send_head(const Head& head) = 0;
  /// The part to report once the stream has closed or failed.
  virtual Part lost(Io how) = 0;
  /// Writes the fields and the framing for `how`, and the line that ends a head.
  void finish_head(const Head& head, Sending how, std::string_view connection_option);

  std::unique_ptr<Stream> stream_;
  Reader reader_;
  Failure failure_{};
  Sending sending_ = Sending::nothing;
  bool closing_ = false;

 private:
  void send_end(const Part& part);
};

/// The connection of a client.
class Downstream final : public Connection {
 public:
  explicit Downstream(std::unique_ptr<Stream> stream);

  void next_exchange();

 private:
  void send_head(const Head& head) override;
  Part lost(Io how) override;
};

/// The connection to an origin, or to a company proxy that is to fetch plain HTTP from one.
class Upstream final : public Connection {
 public:
  explicit Upstream(std::unique_ptr<Stream> stream);

  /// Puts `url_prefix` before each path, and sends `authorization` unless it is empty.
  void address_proxy(std::string url_prefix, std::string authorization);
  /// Whether a body that ends with a TLS connection counts as cut without that alert.
  void require_closing_alert(bool required) { requires_alert_ = required; }
  /// How long after the latest reply a request is safe from crossing with the origin's close.
  std::chrono::milliseconds idle_time() const;

 private:
  void send_head(const Head& head) override;
  Part lost(Io how) override;

  std::string url_prefix_;
  std::string authorization_;
  bool requires_alert_ = false;
};

}  // namespace devbox::proxy::http1
