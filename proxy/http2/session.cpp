#include "proxy/http2/session.hpp"

#include <nghttp2/nghttp2.h>

#include "config/limits.hpp"
#include "proxy/http2/stream.hpp"

namespace devbox::proxy::http2 {
namespace {

namespace limits = config::limits;

/// A peer that provokes more frames than this without reading them is flooding.
constexpr std::size_t most_queued_frames = 4096;
/// How long an origin's pings and resets may wait behind data that its client is slow to take.
constexpr std::chrono::milliseconds longest_hold_back{200};

std::string_view text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

struct Session::Callbacks {
  static Http2Stream* stream_of(void* session, std::int32_t id) {
    return static_cast<Session*>(session)->find(id);
  }

  static int begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    auto& session = *static_cast<Session*>(data);
    if (session.is_server_ && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      session.arriving_.push_back(
          std::make_unique<Http2Stream>(session.shared_from_this(), frame->hd.stream_id));
    }
    if (Http2Stream* found = session.find(frame->hd.stream_id)) found->begin_fields();
    return 0;
  }

  static int header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                    std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                    std::uint8_t, void* data) {
    if (Http2Stream* found = stream_of(data, frame->hd.stream_id)) {
      found->take_field(text(name, name_size), text(value, value_size));
    }
    return 0;
  }

  static int frame_received(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    if (Http2Stream* found = stream_of(data, frame->hd.stream_id)) {
      if (frame->hd.type == NGHTTP2_HEADERS) found->end_fields(ends_stream(*frame));
      if (ends_stream(*frame)) found->take_end();
    }
    return 0;
  }

  static int data_received(nghttp2_session* engine, std::uint8_t, std::int32_t id,
                           const std::uint8_t* bytes, std::size_t size, void* data) {
    // Only each stream's own window holds a peer back, so a stalled stream stalls no other.
    nghttp2_session_consume_connection(engine, size);
    if (Http2Stream* found = stream_of(data, id)) found->take_data(text(bytes, size));
    return 0;
  }

  static int frame_sent(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    auto& session = *static_cast<Session*>(data);
    Http2Stream* found = session.find(frame->hd.stream_id);
    if (found == nullptr) return 0;
    if (ends_stream(*frame)) found->note_end_sent();
    // A lone request may be a download, which then need not wait a round trip for its window.
    if (frame->hd.type == NGHTTP2_HEADERS && !session.is_server_ && session.streams_.size() == 1)
      found->widen_window(Window::advance());
    return 0;
  }

  static int frame_not_sent(nghttp2_session*, const nghttp2_frame* frame, int, void* data) {
    Http2Stream* found =
        frame->hd.type == NGHTTP2_HEADERS ? stream_of(data, frame->hd.stream_id) : nullptr;
    if (found != nullptr) found->note_head_lost();
    return 0;
  }

  static int stream_closed(nghttp2_session*, std::int32_t id, std::uint32_t code, void* data) {
    if (Http2Stream* found = stream_of(data, id)) found->take_close(code);
    return 0;
  }

  static nghttp2_session* make_engine(Session& session) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* engine = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, header);
      // Some versions would drop the field and pass the rest of the message on.
      nghttp2_session_callbacks_set_on_invalid_header_callback(
          callbacks, [](auto...) -> int { return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; });
      nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, frame_received);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, data_received);
      nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, frame_sent);
      nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, frame_not_sent);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
      nghttp2_option_set_no_auto_window_update(options, 1);
      nghttp2_option_set_no_closed_streams(options, 1);
      nghttp2_option_set_max_send_header_block_length(options, 2 * limits::head_bytes);
      // Real origins send values with a space at the end.
      nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
      const auto make =
          session.is_server_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
      if (make(&engine, callbacks, &session, options) != 0) engine = nullptr;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    if (engine == nullptr) throw std::bad_alloc();
    return engine;
  }
};

Session::Session(std::unique_ptr<Stream> stream, Loop& loop, OnRequest on_request)
    : stream_(std::move(stream)),
      wakeup_(loop),
      on_request_(std::move(on_request)),
      is_server_(on_request_ != nullptr),
      engine_(Callbacks::make_engine(*this), nghttp2_session_del) {
  stream_->attach(wakeup_);
  note_use(Clock::now());
  const std::array<nghttp2_settings_entry, 4> settings{{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits::streams_per_connection},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, limits::head_bytes},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, Window::first},
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  // Some clients take any mention of push from a server for an error.
  nghttp2_submit_settings(engine_.get(), 0, settings.data(),
                          settings.size() - (is_server_ ? 1 : 0));
  nghttp2_session_set_local_window_size(engine_.get(), 0, 0, 1 << 30);
}

Session::~Session() = default;

std::shared_ptr<Session> Session::to_origin(std::unique_ptr<Stream> stream, Loop& loop) {
  auto session = std::make_shared<Session>(std::move(stream), loop, nullptr);
  loop.spawn([](std::shared_ptr<Session> kept) -> Task<> { co_await kept->run(); }(session));
  return session;
}

Http2Stream* Session::find(std::int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second;
}

bool Session::has_room() const {
  return !ended() && !broken_ && !suspect_ &&
         nghttp2_session_check_request_allowed(engine_.get()) != 0 &&
         streams_.size() < nghttp2_session_get_remote_settings(
                               engine_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void Session::serialize() {
  while (!broken_ && stream_->queued() < Buffer::batch) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(engine_.get(), &bytes);
    broken_ = size < 0;
    if (size <= 0) return;
    stream_->write(text(bytes, static_cast<std::size_t>(size)));
  }
}

void Session::note_use(Clock::time_point now) {
  last_use_ = now;
  idle_.reset();
  if (is_server_ && streams_.size() <= arriving_.size()) idle_.emplace(wakeup_);
}

// TCP slows the origin down without filling a wide window here, but stops all streams alike.
bool Session::holds_back() {
  if (is_server_ || streams_.size() != 1 || streams_.begin()->second->inbox_.size() < Buffer::batch)
    return false;
  if (!holding_back_until_) holding_back_until_ = after(longest_hold_back);
  return Clock::now() < *holding_back_until_;
}

void Session::resume_reading() {
  if (std::exchange(holding_back_until_, std::nullopt)) wakeup_.notify();
}

Io Session::read() {
  const Io result = stream_->input().empty() ? stream_->fill() : Io::ok;
  if (result != Io::ok) return result;
  ++reads_;
  suspect_ = false;
  const std::string_view input = stream_->input();
  const ssize_t used = nghttp2_session_mem_recv(
      engine_.get(), reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  stream_->consume(input.size());
  const bool flooded = nghttp2_session_get_outbound_queue_size(engine_.get()) > most_queued_frames;
  return used < 0 || flooded ? Io::failed : Io::ok;
}

void Session::hand_over() {
  std::erase_if(arriving_, [&](std::unique_ptr<Http2Stream>& stream) {
    // A stream that was reset as it arrived costs no task and no dial.
    if (stream->withdrawn()) return true;
    if (!stream->has_news()) return false;
    on_request_(std::move(stream));
    return true;
  });
}

Task<> Session::run() {
  const auto idle_time = is_server_ ? limits::silence_time : limits::origin_idle_time;
  while (!wakeup_.loop().stopping()) {
    const bool held_back = holds_back();
    const Io input = held_back ? Io::blocked : read();
    if (input != Io::ok && input != Io::blocked) break;
    hand_over();
    serialize();
    const bool full = stream_->queued() >= Buffer::batch;
    const Io output = stream_->flush();
    const bool finished = output == Io::ok && nghttp2_session_want_read(engine_.get()) == 0 &&
                          nghttp2_session_want_write(engine_.get()) == 0;
    // After a failed write, what the peer sent before it left is still worth reading.
    if (broken_ || finished || (output == Io::failed && input == Io::blocked && !held_back)) break;
    if ((input == Io::ok && stream_->may_have_input()) || (full && output == Io::ok)) {
      wakeup_.notify();
    }
    // Exchanges keep their own deadlines.
    const Deadline now = Clock::now();
    if (streams_.size() > arriving_.size()) note_use(now);
    if (now >= last_use_ + idle_time) break;
    const Deadline deadline = held_back ? holding_back_until_.value_or(now) : last_use_ + idle_time;
    const bool in_time = co_await wakeup_.until(deadline);
    if (!in_time && Clock::now() < deadline) break;
  }
  nghttp2_session_terminate_session(engine_.get(), NGHTTP2_NO_ERROR);
  serialize();
  stream_->finish();
  stream_->flush();
  stream_.reset();
  arriving_.clear();
  on_request_ = nullptr;
  for (const auto& [id, stream] : streams_) stream->take_close(NGHTTP2_CONNECT_ERROR);
}

}  // namespace devbox::proxy::http2
