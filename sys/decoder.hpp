#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace devbox::sys {

/// `zlib` has a gzip or a zlib header. `deflate` may also have none (RFC 9110, 8.4.1.2).
enum class Coding { zlib, deflate, brotli, zstd };

/// For the lower-case name of a content coding.
std::optional<Coding> coding_named(std::string_view name);

/// Decompresses one stream. Its library is loaded when the first such decoder is made.
class Decoder {
 public:
  /// Throws if the library is missing.
  static std::unique_ptr<Decoder> make(Coding coding);

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Moves the start of `input` past what it read, and that of `output` past what it wrote. False
  /// if the data is damaged.
  virtual bool step(std::string_view& input, std::span<char>& output) = 0;
  /// Whether the data may end here.
  bool complete() const { return complete_; }

 protected:
  bool complete_ = true;
};

}  // namespace devbox::sys
