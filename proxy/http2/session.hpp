#pragma once

#include <unordered_map>
#include <vector>

#include "proxy/io/loop.hpp"
#include "proxy/io/stream.hpp"

struct nghttp2_session;

namespace devbox::proxy::http2 {

class Http2Stream;

/// One HTTP/2 connection, with a client or with an origin. Its task moves bytes between the stream
/// and nghttp2; each of its streams is a Http2Stream, driven by the task of that stream's exchange.
class Session : public std::enable_shared_from_this<Session> {
 public:
  using OnRequest = std::function<void(std::unique_ptr<Http2Stream>)>;

  /// Starts the session's task too.
  static std::shared_ptr<Session> to_origin(std::unique_ptr<Stream> stream, Loop& loop);

  /// With `on_request` the session is a server, and hands it each stream whose head is complete.
  Session(std::unique_ptr<Stream> stream, Loop& loop, OnRequest on_request);
  ~Session();

  /// Serves the connection until it ends, and fails the streams that are left.
  Task<> run();

  /// For a session to an origin: whether another Http2Stream may be opened.
  bool has_room() const;
  bool ended() const { return stream_ == nullptr; }

 private:
  friend Http2Stream;
  struct Callbacks;

  void note_use(Clock::time_point now);
  /// Whether to leave the origin's data in the kernel for now.
  bool holds_back();
  void resume_reading();
  Io read();
  void hand_over();
  /// Has nghttp2 frame what is queued, as far as the stream has room.
  void serialize();
  Http2Stream* find(std::int32_t id) const;

  std::unique_ptr<Stream> stream_;
  Wakeup wakeup_;
  std::optional<Idle> idle_;
  OnRequest on_request_;
  bool is_server_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> engine_;
  std::unordered_map<std::int32_t, Http2Stream*> streams_;
  std::vector<std::unique_ptr<Http2Stream>> arriving_;
  Clock::time_point last_use_;
  std::optional<Deadline> holding_back_until_;
  std::uint64_t reads_ = 0;
  /// A request was given up with nothing heard since it left: the path may be dead.
  bool suspect_ = false;
  bool broken_ = false;
};

}  // namespace devbox::proxy::http2
