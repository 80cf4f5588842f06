#pragma once

#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace devbox::sys {

/// A SHA-256 of bytes that come in pieces.
class Sha256 {
 public:
  Sha256();
  ~Sha256();

  void add(std::string_view bytes);
  /// As `sha256_hex`. It ends the digest.
  std::string hex();

 private:
  std::unique_ptr<SHA256state_st> context_;
};

/// The SHA-256 of `bytes`, as 64 lower-case hex digits.
std::string sha256_hex(std::string_view bytes);

/// The 32 bytes of the HMAC (RFC 2104) of `bytes` with SHA-256.
std::string hmac_sha256(std::string_view key, std::string_view bytes);

/// The 20 bytes of the SHA-1 of `bytes`. Only for file formats that demand it.
std::string sha1(std::string_view bytes);

}  // namespace devbox::sys
