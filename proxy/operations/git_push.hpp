#pragma once

#include "proxy/http/message.hpp"
#include "proxy/operations/findings.hpp"

namespace devbox::proxy::operations {

/// Finds the end of what a push says ahead of its pack, as the body grows.
class PushStart {
 public:
  /// Whether `body` has all of that, or is malformed before. Each call's extends the last one's.
  bool is_in(std::string_view body);

 private:
  std::size_t scanned_ = 0;
  bool awaits_options_ = false;
  bool in_options_ = false;
};

/// Names each ref `push:REF` or `delete:REF`, and each option `push-option:KEY` (gitprotocol-pack).
/// `body` may end anywhere after its `PushStart`.
void read_push(const Head& head, std::string_view body, Findings& found);

/// The report in which a server turns down every ref of `push`. git shows `message` as the
/// remote's.
std::string push_rejection(const Findings& push, std::string_view message, std::string_view reason);

}  // namespace devbox::proxy::operations
