#include "proxy/http2/stream.hpp"

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::http2 {
namespace {

namespace limits = config::limits;

/// With its head, a frame of this much data fills one TLS record.
constexpr std::size_t frame_data = (16 << 10) - 9;
/// A client is too near to gain from more.
constexpr std::uint64_t widest_for_client = 8 << 20;

/// Points at the caller's text, which nghttp2 copies, with names in lower case.
class FieldList {
 public:
  explicit FieldList(std::size_t expected) { pairs_.reserve(expected); }

  void add(std::string_view name, std::string_view value) {
    pairs_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  void add(const Fields& fields) {
    for (const Field field : fields) add(field.name, field.value);
  }
  const nghttp2_nv* data() const { return pairs_.data(); }
  std::size_t size() const { return pairs_.size(); }

 private:
  static std::uint8_t* bytes(std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  }

  std::vector<nghttp2_nv> pairs_;
};

}  // namespace

Http2Stream::Http2Stream(std::shared_ptr<Session> session, std::int32_t id)
    : session_(std::move(session)), id_(id) {
  if (id_ > 0) session_->streams_.emplace(id_, this);
}

Http2Stream::~Http2Stream() {
  if (id_ <= 0) return;
  session_->streams_.erase(id_);
  session_->note_use(Clock::now());
  session_->resume_reading();
  if (session_->ended() || closed_) return;
  // Otherwise a client that gives up and connects anew would get the same dead connection.
  if (!session_->is_server_ && session_->reads_ == reads_before_) session_->suspect_ = true;
  std::uint32_t code = reset_code_;
  if (code == NGHTTP2_NO_ERROR)
    code = session_->is_server_ ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL;
  // After a whole reply, this only tells a client to stop sending (RFC 9113, 8.1).
  if (session_->is_server_ && end_sent_) code = NGHTTP2_NO_ERROR;
  nghttp2_submit_rst_stream(engine(), NGHTTP2_FLAG_NONE, id_, code);
  session_->wakeup_.notify();
}

void Http2Stream::wake() {
  if (wakeup_ != nullptr) wakeup_->notify();
}

void Http2Stream::begin_fields() {
  field_bytes_ = 0;
  if (heads_.size() > limits::interim_replies) failure_ = too_many_interim_replies();
  if (!has_final_head_ && !failure_) heads_.emplace_back();
}

// nghttp2 has checked the characters, the pseudo-fields and Content-Length (RFC 9113, 8.2 and 8.3).
void Http2Stream::take_field(std::string_view name, std::string_view value) {
  if (failure_) return;
  Head& head = has_final_head_ ? trailers_ : heads_.back();
  field_bytes_ += name.size() + value.size() + 4;
  if (field_bytes_ > limits::head_bytes || head.fields.size() >= limits::head_fields) {
    failure_ = session_->is_server_ ? head_too_large() : bad_response(head_too_large().detail);
  } else if (name == ":method") {
    head.method = value;
  } else if (name == ":path") {
    head.target = value;
  } else if (name == ":status") {
    head.status = static_cast<int>(sys::parse_number(value).value_or(0));
  } else if (name == ":authority" || name == "host") {
    // Two that differ become one that names no host, and the request is refused.
    const bool differs = head.authority && !sys::equals_ignoring_case(*head.authority, value);
    head.authority = differs ? *head.authority + ", " + std::string(value) : std::string(value);
  } else if (name == "content-length") {
    head.length = sys::parse_number(value);
  } else if (name == "cookie") {
    // HTTP/1.1 has one Cookie field (RFC 9113, 8.2.3).
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else if (name == "te" || (!name.starts_with(':') && !is_connection_field(name))) {
    head.fields.add(name, sys::trim(value));
  }
}

void Http2Stream::end_fields(bool ends_stream) {
  wake();
  if (has_final_head_ || failure_) return;
  Head& head = heads_.back();
  if (!session_->is_server_ && head.status < 100) {
    failure_ = bad_response("the status code is below 100");
    return;
  }
  ++complete_heads_;
  if (head.is_interim()) return;
  has_final_head_ = true;
  if (!cookies_.empty()) head.fields.add("cookie", cookies_);
  const bool bodiless = asked_head_ || head.status == 204 || head.status == 304;
  head.has_body = !ends_stream && !bodiless;
  // HTTP/1.1 needs an empty body spelled out, unless the message is of a kind that has none.
  const bool may_have_body =
      session_->is_server_ ? head.method == "POST" || head.method == "PUT" || head.method == "PATCH"
                           : !bodiless;
  if (ends_stream && may_have_body) head.length = 0;
}

void Http2Stream::take_data(std::string_view bytes) {
  // nghttp2 does not know that the head was refused, and no body may come out without one.
  if (!has_final_head_) return;
  inbox_.append(bytes);
  wake();
}

void Http2Stream::take_end() {
  end_received_ = true;
  wake();
}

void Http2Stream::take_close(std::uint32_t code) {
  if (std::exchange(closed_, true)) return;
  if (end_received_ && end_sent_) return;
  wake();
  if (failure_) return;
  if (session_->is_server_) {
    failure_ = client_closed();
  } else if (!end_received_) {
    failure_ = {.status = 502,
                .reason = "origin_closed",
                .detail = session_->ended() ? "the connection to the origin broke"
                                            : fmt::format("the origin reset the stream: {}",
                                                          nghttp2_http2_strerror(code)),
                .unprocessed = code == NGHTTP2_REFUSED_STREAM};
  }
  if (failure_ && (!session_->ended() || failure_->unprocessed)) failure_->reset_code = code;
}

void Http2Stream::note_end_sent() {
  end_sent_ = true;
  if (awaits_room_) wake();
}

void Http2Stream::note_head_lost() {
  if (!session_->is_server_) return take_close(NGHTTP2_REFUSED_STREAM);
  if (!failure_) failure_ = client_closed();
  wake();
}

void Http2Stream::widen_window(std::uint64_t wanted) {
  if (!window_.widen(session_->is_server_ ? std::min(wanted, widest_for_client) : wanted)) return;
  given_in_window_ = 0;
  nghttp2_session_set_local_window_size(engine(), NGHTTP2_FLAG_NONE, id_,
                                        static_cast<std::int32_t>(window_.size()));
}

void Http2Stream::reopen_window(std::size_t count) {
  if (end_received_ || closed_) return;
  nghttp2_session_consume_stream(engine(), id_, count);
  given_in_window_ += count;
  if (given_in_window_ >= window_.size() / 2) widen_window(4 * window_.size());
  // A body that says that it is large need not wait some round trips to prove it.
  widen_window(heads_.back().length.value_or(0));
  if (nghttp2_session_want_write(engine()) != 0) session_->wakeup_.notify();
}

Part Http2Stream::receive() {
  if (given_heads_ < complete_heads_) {
    const auto index = static_cast<std::ptrdiff_t>(given_heads_++);
    return {.kind = Part::head, .message = &*std::next(heads_.begin(), index)};
  }
  if (const std::string_view bytes = inbox_.take(); !bytes.empty()) {
    if (inbox_.size() < Buffer::batch) session_->resume_reading();
    reopen_window(bytes.size());
    return {.kind = Part::data, .bytes = bytes};
  }
  if (failure_) return {.kind = Part::failed, .failure = &*failure_};
  if (!end_received_ || std::exchange(end_given_, true)) return {};
  return {.kind = Part::end, .trailers = trailers_.fields.size() > 0 ? &trailers_.fields : nullptr};
}

void Http2Stream::send_head(const Head& head) {
  const fmt::format_int status(head.status);
  const fmt::format_int length(head.length.value_or(0));
  FieldList fields(head.fields.size() + 5);
  if (session_->is_server_) {
    fields.add(":status", status.c_str());
  } else {
    fields.add(":method", head.method);
    fields.add(":scheme", session_->stream_->tls() != nullptr ? "https" : "http");
    fields.add(":authority", *head.authority);
    fields.add(":path", head.target);
  }
  fields.add(head.fields);
  if (head.length) fields.add("content-length", length.c_str());

  const nghttp2_data_provider provider{
      .read_callback = [](nghttp2_session*, std::int32_t id, std::uint8_t* target, std::size_t size,
                          std::uint32_t* flags, nghttp2_data_source*, void* session) -> ssize_t {
        Http2Stream* stream = static_cast<Session*>(session)->find(id);
        if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
        return stream->give_data({reinterpret_cast<char*>(target), size}, *flags);
      }};
  const nghttp2_data_provider* body = head.has_body ? &provider : nullptr;
  int result = 0;
  if (head.is_interim()) {
    result =
        nghttp2_submit_headers(engine(), 0, id_, nullptr, fields.data(), fields.size(), nullptr);
  } else if (session_->is_server_) {
    result = nghttp2_submit_response(engine(), id_, fields.data(), fields.size(), body);
  } else {
    asked_head_ = head.method == "HEAD";
    result = id_ =
        nghttp2_submit_request(engine(), nullptr, fields.data(), fields.size(), body, nullptr);
    if (id_ > 0) session_->streams_.emplace(id_, this);
    session_->resume_reading();
  }
  if (result < 0) note_head_lost();
}

long Http2Stream::give_data(std::span<char> room, std::uint32_t& flags) {
  const std::size_t count = outbox_.view().copy(room.data(), std::min(room.size(), frame_data));
  outbox_.consume(count);
  if (!outbox_.empty()) return static_cast<long>(count);
  outbox_.shrink();
  if (awaits_room_) wake();
  if (!end_queued_) return count > 0 ? static_cast<long>(count) : long{NGHTTP2_ERR_DEFERRED};
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (outgoing_trailers_.size() > 0) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    FieldList fields(outgoing_trailers_.size());
    fields.add(outgoing_trailers_);
    nghttp2_submit_trailer(engine(), id_, fields.data(), fields.size());
  }
  return static_cast<long>(count);
}

void Http2Stream::send(const Part& part) {
  if (part.kind == Part::failed) {
    reset_code_ = part.failure->reset_code;
    return;
  }
  if (session_->ended()) take_close(NGHTTP2_REFUSED_STREAM);
  end_queued_ = part.kind == Part::end;
  if (closed_) return;
  if (part.kind == Part::head) return send_head(*part.message);
  outbox_.append(part.bytes);
  if (part.trailers != nullptr) outgoing_trailers_ = *part.trailers;
  nghttp2_session_resume_data(engine(), id_);
}

Io Http2Stream::flush() {
  awaits_room_ = false;
  if (!closed_ && !end_sent_ && nghttp2_session_want_write(engine()) != 0) {
    // The session's task writes later, once for all the streams that are ready in this turn.
    session_->serialize();
    session_->wakeup_.notify();
  }
  if (end_sent_) return Io::ok;
  if (closed_) return Io::failed;
  awaits_room_ = end_queued_ || !outbox_.empty();
  return awaits_room_ ? Io::blocked : Io::ok;
}

}  // namespace devbox::proxy::http2
