#pragma once

#include "proxy/credentials/aws/signature.hpp"
#include "proxy/http/failure.hpp"

namespace devbox::proxy::credentials::aws {

/// Signs again a body that is `aws-chunked` with a signature for each chunk. Its length stays.
class ChunkSigner {
 public:
  explicit ChunkSigner(Signer signer) : signer_(std::move(signer)) {}

  /// Returns the chunks that `bytes` complete, which can be none. They live until the next call.
  Result<std::string_view> feed(std::string_view bytes);
  /// Returns what follows the last chunk.
  Result<std::string_view> finish();
  /// What it holds until the chunk is complete.
  std::size_t awaited() const { return awaited_; }

 private:
  Signer signer_;
  std::string input_;
  std::string output_;
  std::size_t awaited_ = 0;
  bool in_trailer_ = false;
};

}  // namespace devbox::proxy::credentials::aws
