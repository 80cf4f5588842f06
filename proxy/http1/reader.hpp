#pragma once

#include "proxy/http/http_stream.hpp"
#include "proxy/http1/head_parser.hpp"

namespace devbox::proxy::http1 {

/// Turns the bytes of one direction into the parts of one message after another. It does no I/O,
/// and reads the same however the bytes are split.
class Reader {
 public:
  enum Reads { requests, responses };

  explicit Reader(Reads reads) : reads_(reads) {}

  /// The next part. Moves `input` past what it used; the rest must come again, with more behind it.
  Part next(std::string_view& input);
  /// The next part, given that `next` is blocked and no more will come.
  Part at_close();

  /// Gets ready for the next message.
  void restart();
  /// For responses: what the request means for the body.
  void expect_reply_to(const Head& request);
  /// For a WebSocket request: whether frames follow. Until then its body is blocked.
  void settle_upgrade(bool granted);

  const Framing& framing() const { return framing_; }
  bool started() const { return state_ != State::head || scanned_ > 0; }
  bool done() const { return state_ == State::done; }
  /// Whether the message needs no more input, at least for now.
  bool resting() const {
    return done() || state_ == State::ending || state_ == State::awaiting_upgrade;
  }

 private:
  enum class State {
    head,
    sized,
    chunk_size,
    chunk,
    chunk_end,
    trailers,
    until_close,
    awaiting_upgrade,
    ending,
    done,
    failed
  };

  Part read_head(std::string_view& input);
  Part start_response();
  Part start_body();
  Part read_counted(std::string_view& input, State afterwards);
  Part read_chunk_size(std::string_view& input);
  Part read_chunk_end(std::string_view& input);
  Part read_trailers(std::string_view& input);
  std::string_view take_lines(std::string_view& input);
  Part fail(Failure failure);
  Part stalled() const;

  Reads reads_;
  State state_ = State::head;
  Head head_;
  Head trailers_;
  Framing framing_;
  Failure failure_{};
  std::uint64_t remaining_ = 0;
  std::size_t scanned_ = 0;  ///< How much of the input is known to hold no end of lines.
  std::size_t line_start_ = 0;
  std::size_t lines_ = 0;
  std::size_t empty_lines_ = 0;  ///< Before the head.
  bool asked_head_ = false;
  bool asked_websocket_ = false;
};

}  // namespace devbox::proxy::http1
