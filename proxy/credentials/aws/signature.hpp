#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/credentials/aws/key.hpp"
#include "proxy/http/message.hpp"

/// AWS Signature Version 4.
namespace devbox::proxy::credentials::aws {

/// What a client's Authorization says of its signature. The signature itself proves nothing, since
/// all in the sandbox have the stand-in.
struct Claim {
  static std::optional<Claim> parse(std::string_view authorization);

  std::string key_id;
  std::string region;  ///< Empty in Version 4A, which is for several.
  std::string service;
  std::vector<std::string> signed_headers;
};

/// The id of the key with which `target` is presigned, if it is.
std::optional<std::string> presigning_key_id(std::string_view target);

/// Signs one request, and then each chunk of its body in turn.
class Signer {
 public:
  /// Replaces the request's signature, date and session token. `payload` is the body's SHA-256 in
  /// hex, or the word that stands for it.
  Signer(Head& request, const Claim& claim, const Credentials& credentials,
         std::string_view payload, std::chrono::sys_seconds now);

  /// The latest that it has made.
  const std::string& signature() const { return previous_; }
  std::string sign_chunk(std::string_view data);
  /// `fields` has a line `name:value\n` for each.
  std::string sign_trailer(std::string_view fields);

 private:
  std::string sign(std::string_view kind, std::string_view text);

  std::string time_;
  std::string scope_;
  std::string key_;
  std::string previous_;
};

}  // namespace devbox::proxy::credentials::aws
