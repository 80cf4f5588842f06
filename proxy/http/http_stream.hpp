#pragma once

#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"
#include "proxy/io/status.hpp"

namespace devbox::proxy {

/// One step of a message: any interim heads, one final head, any data, then the end. What it
/// points to lives until the stream's next `receive`, except the final head, which stays.
struct Part {
  enum Kind { blocked, head, data, end, failed };

  Kind kind = blocked;
  Head* message = nullptr;           ///< For `head`.
  std::string_view bytes = {};       ///< For `data`. Never empty.
  const Fields* trailers = nullptr;  ///< For `end`, if there are any.
  bool abrupt = false;               ///< For `end`: TLS closed without its closing alert.
  const Failure* failure = nullptr;  ///< For `failed`.
};

/// One side of one exchange, whatever its HTTP version. Downstream is the client's side, upstream
/// the origin's. No call waits. A stream that is dropped before it has sent its end aborts the
/// message, so that the peer never takes a cut body for a whole one.
class HttpStream {
 public:
  virtual ~HttpStream() = default;

  /// The next part from the peer. After the end it is `blocked`, or `failed` once the peer is gone.
  virtual Part receive() = 0;
  /// Queues a head, data or the end. A failure only says why the stream is about to be dropped.
  virtual void send(const Part& part) = 0;
  /// Writes what is queued. `ok` means that there is room for more, or that the end has left.
  virtual Io flush() = 0;
};

}  // namespace devbox::proxy
