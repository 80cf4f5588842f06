#pragma once

#include "proxy/http/http_stream.hpp"

namespace devbox::proxy {

/// The size of a request's line and fields, or of its trailers, as HTTP/1.1 spells them.
std::size_t head_size(const Part& part);

/// Carries one message from one stream to the other, and reads no more than the other takes.
class Relay {
 public:
  /// `head_bytes`, if given, counts each `head_size`.
  Relay(HttpStream& from, HttpStream& to, std::uint64_t& body_bytes,
        std::uint64_t* head_bytes = nullptr)
      : from_(from), to_(to), bytes_(body_bytes), head_bytes_(head_bytes) {}

  /// Sends a part that was received before this relay existed.
  void pass(const Part& part);

  enum Progress { stalled, moved, has_more };
  /// Moves what can be moved now, up to a fair share.
  Progress advance();

  /// The final head's status; 0 before it, and for a request.
  int status() const { return status_; }
  bool heard() const { return heads_ > 0; }
  bool ended() const { return ended_; }
  /// The end has left.
  bool done() const { return ended_ && output_ == Io::ok; }
  /// The receiving peer takes no more.
  bool rejected() const { return output_ == Io::failed; }
  /// Why the message will not be completed by the sending peer.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  HttpStream& from_;
  HttpStream& to_;
  std::uint64_t& bytes_;
  std::uint64_t* head_bytes_;
  Io output_ = Io::ok;
  std::size_t unflushed_ = 0;
  std::size_t heads_ = 0;
  int status_ = 0;
  bool ended_ = false;
  std::optional<Failure> failure_;
};

}  // namespace devbox::proxy
