#pragma once

#include "proxy/credentials/body/scanner.hpp"
#include "proxy/http/http_stream.hpp"
#include "proxy/io/memory_share.hpp"

namespace devbox::proxy {

struct Message {
  Head head;
  std::string body;
};

/// A reply, gathered whole and decoded.
class CollectedReply {
 public:
  /// For a small one.
  explicit CollectedReply(std::size_t limit) : limit_(limit) {}
  /// `total` is `Services::held_bytes`.
  CollectedReply(std::size_t limit, std::size_t& total)
      : limit_(limit), memory_(std::in_place, total) {}

  /// Does nothing after a failure.
  void add(const Part& part);

  Message message;
  bool whole = false;
  std::optional<Failure> failure;

 private:
  void take_decoded();

  std::size_t limit_;
  std::optional<MemoryShare> memory_;
  credentials::Watchlist nothing_;
  credentials::Inspection inspection_{nothing_, credentials::Treatment::scrub};
  std::unique_ptr<credentials::BodyScanner> decoder_;
};

}  // namespace devbox::proxy
