#pragma once

#include <list>

#include "proxy/io/buffer.hpp"

namespace devbox::proxy::http2 {

/// The data that a stream has received, in pieces, so that a long backlog is never moved.
class Inbox {
 public:
  std::size_t size() const { return size_; }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    if (pieces_.empty() || pieces_.back().size() + bytes.size() > Buffer::batch)
      pieces_.emplace_back();
    pieces_.back().append(bytes);
    size_ += bytes.size();
  }

  /// The oldest piece, or nothing. It is valid until the next call.
  std::string_view take() {
    taken_.clear();
    if (pieces_.empty()) return {};
    taken_.splice(taken_.end(), pieces_, pieces_.begin());
    size_ -= taken_.front().size();
    return taken_.front().view();
  }

 private:
  std::list<Buffer> pieces_;
  std::list<Buffer> taken_;
  std::size_t size_ = 0;
};

}  // namespace devbox::proxy::http2
