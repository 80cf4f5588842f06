#pragma once

#include <list>

#include "proxy/http/http_stream.hpp"
#include "proxy/http2/inbox.hpp"
#include "proxy/http2/session.hpp"
#include "proxy/http2/window.hpp"

namespace devbox::proxy::http2 {

/// The code of a reset with which an origin asks for HTTP/1.1.
inline constexpr std::uint32_t http1_required = 0xd;

/// One stream of an HTTP/2 session. The peer's window reopens only as data is passed on, so the
/// slower side of an exchange sets the pace.
class Http2Stream final : public HttpStream {
 public:
  /// A client's stream comes with its `id`. One to an origin gets it with the request's head.
  explicit Http2Stream(std::shared_ptr<Session> session, std::int32_t id = 0);
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream() override;

  void attach(Wakeup& wakeup) { wakeup_ = &wakeup; }

  /// Whether all has been sent and the peer has yet to finish. To drop it now would reset it.
  bool is_half_closed() const { return end_sent_ && !end_received_ && !closed_; }

  Part receive() override;
  void send(const Part& part) override;
  Io flush() override;

 private:
  friend Session;

  // What the session hears from nghttp2.
  void begin_fields();
  void take_field(std::string_view name, std::string_view value);
  void end_fields(bool ends_stream);
  void take_data(std::string_view bytes);
  void take_end();
  void take_close(std::uint32_t code);
  void note_end_sent();
  void note_head_lost();
  bool has_news() const { return complete_heads_ > 0 || failure_; }
  bool withdrawn() const { return closed_; }

  void send_head(const Head& head);
  long give_data(std::span<char> room, std::uint32_t& flags);
  void widen_window(std::uint64_t wanted);
  void reopen_window(std::size_t count);
  void wake();
  nghttp2_session* engine() const { return session_->engine_.get(); }

  std::shared_ptr<Session> session_;
  std::int32_t id_;
  std::uint64_t reads_before_ = session_->reads_;
  Wakeup* wakeup_ = nullptr;
  bool closed_ = false;
  std::optional<Failure> failure_;

  std::list<Head> heads_;  ///< Interim ones, then the final one.
  std::size_t complete_heads_ = 0;
  std::size_t given_heads_ = 0;
  bool has_final_head_ = false;
  Head trailers_;
  std::string cookies_;
  std::size_t field_bytes_ = 0;
  Inbox inbox_;
  Window window_;
  std::size_t given_in_window_ = 0;
  bool end_received_ = false;
  bool end_given_ = false;

  Buffer outbox_;
  Fields outgoing_trailers_;
  std::uint32_t reset_code_ = 0;
  bool asked_head_ = false;
  bool end_queued_ = false;
  bool end_sent_ = false;
  bool awaits_room_ = false;
};

}  // namespace devbox::proxy::http2
