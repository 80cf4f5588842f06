#pragma once

#include <functional>

#include "proxy/forward/filter.hpp"
#include "proxy/io/memory_share.hpp"

namespace devbox::proxy {

/// Reads the start of a request's body, or all of it, and then stands for the client: it gives
/// what it has read once more, and the rest as that comes. Trailers that it reads are dropped.
class ReadAhead final : HttpStream {
 public:
  explicit ReadAhead(Request& request);

  /// Reads until the body ends or `is_enough` says so of it, and answers `Expect` in the origin's
  /// place. It may fail the record.
  Task<> read(std::function<bool(std::string_view)> is_enough);
  /// False if it has failed the record, as for a body that is over `limit`.
  Task<bool> read_whole(std::size_t limit);
  /// Until it is passed on.
  std::string_view text() const { return text_; }
  bool is_whole() const { return ended_; }
  /// Puts `text` in the place of a whole body. It may fail the record.
  void replace(std::string text);
  /// Drops the rest, for a client that listens only once it has sent all.
  Task<> skip_rest();

 private:
  Part receive() override;
  void send(const Part& part) override { client_.send(part); }
  Io flush() override { return client_.flush(); }

  Request& request_;
  HttpStream& client_;
  MemoryShare memory_;
  std::string text_;
  bool ended_ = false;
  Part::Kind next_ = Part::data;
};

}  // namespace devbox::proxy
