#pragma once

#include <cstddef>

#include "config/limits.hpp"

namespace devbox::proxy {

/// One message's part of the memory that all messages which are held whole may take together.
class MemoryShare {
 public:
  /// `total` counts all shares, and must outlive them.
  explicit MemoryShare(std::size_t& total) : total_(total) {}
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare() { total_ -= bytes_; }

  /// False, with no change, if the others leave too little.
  bool resize(std::size_t bytes) {
    if (bytes > config::limits::held_message_bytes - (total_ - bytes_)) return false;
    total_ = total_ - bytes_ + bytes;
    bytes_ = bytes;
    return true;
  }

 private:
  std::size_t& total_;
  std::size_t bytes_ = 0;
};

}  // namespace devbox::proxy
