#include "proxy/http1/reader.hpp"

#include <algorithm>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::http1 {

namespace limits = config::limits;

void Reader::restart() {
  state_ = State::head;
  scanned_ = line_start_ = lines_ = empty_lines_ = 0;
}

void Reader::expect_reply_to(const Head& request) {
  restart();
  asked_head_ = request.method == "HEAD";
  asked_websocket_ = request.websocket;
}

void Reader::settle_upgrade(bool granted) {
  if (state_ == State::awaiting_upgrade) state_ = granted ? State::until_close : State::ending;
}

Part Reader::next(std::string_view& input) {
  switch (state_) {
    case State::head: return read_head(input);
    case State::sized: return read_counted(input, State::ending);
    case State::chunk_size: return read_chunk_size(input);
    case State::chunk: return read_counted(input, State::chunk_end);
    case State::chunk_end: return read_chunk_end(input);
    case State::trailers: return read_trailers(input);
    case State::until_close: remaining_ = input.size(); return read_counted(input, state_);
    case State::ending: state_ = State::done; return {.kind = Part::end};
    default: return stalled();
  }
}

Part Reader::at_close() {
  if (state_ == State::until_close) {
    state_ = State::done;
    return {.kind = Part::end};
  }
  if (state_ == State::done || state_ == State::failed) return stalled();
  if (reads_ == requests) return fail(client_closed());
  state_ = State::failed;
  failure_ = {502, "origin_closed",
              "the origin closed the connection before its reply was complete"};
  return stalled();
}

Part Reader::stalled() const {
  return state_ == State::failed ? Part{.kind = Part::failed, .failure = &failure_} : Part{};
}

Part Reader::fail(Failure failure) {
  failure_ = reads_ == responses ? bad_response(failure.detail) : std::move(failure);
  state_ = State::failed;
  return stalled();
}

/// Takes the lines up to and with the first empty one, or nothing if it has not come.
std::string_view Reader::take_lines(std::string_view& input) {
  const std::string_view window = input.substr(0, limits::head_bytes);
  for (std::size_t end = window.find('\n', scanned_); end != window.npos;
       end = window.find('\n', line_start_)) {
    // Parties disagree on bare line feeds and on folding (RFC 9112, 2.2 and 5.2).
    const char first = window[line_start_];
    if (end == line_start_ || window[end - 1] != '\r' || first == ' ' || first == '\t') {
      fail(bad_request("a line is folded or does not end in CR LF"));
      return {};
    }
    if (end == line_start_ + 1) {
      scanned_ = line_start_ = lines_ = 0;
      input.remove_prefix(end + 1);
      return window.substr(0, end + 1);
    }
    line_start_ = end + 1;
    if (++lines_ > limits::head_fields + 1) break;
  }
  scanned_ = window.size();
  if (lines_ > limits::head_fields + 1 || scanned_ == limits::head_bytes) {
    Failure failure = head_too_large();
    // RFC 9112, 3.
    if (state_ == State::head && lines_ == 0) failure.status = 414;
    fail(std::move(failure));
  }
  return {};
}

Part Reader::read_head(std::string_view& input) {
  std::string_view text = take_lines(input);
  // Some clients end a body with one line too many (RFC 9112, 2.2).
  for (; text == "\r\n"; text = take_lines(input)) {
    if (++empty_lines_ > limits::head_fields) return fail(head_too_large());
  }
  if (text.empty()) return stalled();
  head_.clear();
  const auto parse = reads_ == requests ? parse_request : parse_response;
  if (auto failure = parse(text, head_, framing_)) return fail(std::move(*failure));
  return reads_ == requests ? start_body() : start_response();
}

// RFC 9112, 6.3.
Part Reader::start_response() {
  // HTTP/2 clients refuse these with a length (RFC 9110, 8.6).
  if (head_.status < 200 || head_.status == 204) {
    head_.length.reset();
    framing_.chunked = false;
  }
  if (head_.is_interim()) return {.kind = Part::head, .message = &head_};
  if (head_.status == 101 && !(head_.websocket && asked_websocket_)) {
    return fail(bad_request("it switches to a protocol that was not asked for"));
  }
  const bool bodiless = asked_head_ || head_.status == 204 || head_.status == 304;
  head_.has_body = !bodiless && head_.length != 0U;
  head_.until_close = head_.has_body && !head_.length && !framing_.chunked;
  if (head_.until_close) framing_.keep_alive = false;
  return start_body();
}

Part Reader::start_body() {
  remaining_ = head_.length.value_or(0);
  if (!head_.has_body) {
    state_ = head_.websocket ? State::awaiting_upgrade : State::ending;
  } else if (head_.until_close) {
    state_ = State::until_close;
  } else {
    state_ = framing_.chunked ? State::chunk_size : State::sized;
  }
  return {.kind = Part::head, .message = &head_};
}

Part Reader::read_counted(std::string_view& input, State afterwards) {
  if (input.empty()) return {};
  const std::string_view bytes = input.substr(0, std::min<std::uint64_t>(remaining_, input.size()));
  input.remove_prefix(bytes.size());
  remaining_ -= bytes.size();
  if (remaining_ == 0) state_ = afterwards;
  return {.kind = Part::data, .bytes = bytes};
}

// RFC 9112, 7.1. Extensions are dropped: the other side writes chunks of its own.
Part Reader::read_chunk_size(std::string_view& input) {
  const std::size_t end = input.substr(0, limits::chunk_line_bytes).find('\n');
  if (end == input.npos) {
    if (input.size() < limits::chunk_line_bytes) return {};
    return fail(bad_request("a chunk's first line is too long"));
  }
  const std::string_view line = input.substr(0, end);
  const std::size_t digits = line.find_first_of("; \t\r");
  const auto size = sys::parse_number(line.substr(0, digits), 16);
  if (!size || line.empty() || line.find('\r') != line.size() - 1) {
    return fail(bad_request("a chunk's first line is malformed"));
  }
  const std::string_view rest = sys::trim(line.substr(digits));
  if (!rest.empty() && rest.front() != ';') return fail(bad_request("a chunk's size is malformed"));
  input.remove_prefix(end + 1);
  remaining_ = *size;
  state_ = remaining_ > 0 ? State::chunk : State::trailers;
  return next(input);
}

Part Reader::read_chunk_end(std::string_view& input) {
  if (input.size() < 2) return {};
  if (!input.starts_with("\r\n")) return fail(bad_request("a chunk is longer than it says"));
  input.remove_prefix(2);
  state_ = State::chunk_size;
  return next(input);
}

Part Reader::read_trailers(std::string_view& input) {
  const std::string_view text = take_lines(input);
  if (text.empty()) return stalled();
  state_ = State::done;
  if (text == "\r\n") return {.kind = Part::end};
  trailers_.clear();
  if (auto failure = parse_trailers(text, framing_, trailers_)) return fail(std::move(*failure));
  return {.kind = Part::end, .trailers = &trailers_.fields};
}

}  // namespace devbox::proxy::http1
