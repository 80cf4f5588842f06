#pragma once

#include <functional>
#include <span>

#include "proxy/filters/collected_reply.hpp"
#include "proxy/forward/filter.hpp"

namespace devbox::proxy {

/// Keeps a reply from the client until a filter has seen all of it, in `Filter::release_reply`.
class HeldReply final : HttpStream {
 public:
  /// Puts itself in front of the client, so it is for `Filter::before_send`. A reply is held if
  /// `wanted` says so of its head, and fails the record if it is then over `limit`.
  HeldReply(Request& request, std::size_t limit, std::function<bool(Head&)> wanted);

  /// The reply, decoded. Null if none was held, or if the record has failed.
  Message* take();
  /// Sends that reply's head, with `pieces` as its body.
  Task<> pass_on(std::span<const std::string_view> pieces);
  /// The same with its own body.
  Task<> pass_on();

 private:
  Part receive() override { return client_.receive(); }
  void send(const Part& part) override;
  Io flush() override;

  Request& request_;
  HttpStream& client_;
  std::size_t limit_;
  std::function<bool(Head&)> wanted_;
  std::optional<CollectedReply> reply_;
  bool taken_ = false;
};

}  // namespace devbox::proxy
