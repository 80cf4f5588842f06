#pragma once

#include "proxy/http/message.hpp"
#include "sys/descriptor.hpp"
#include "sys/digest.hpp"

/// A file of the package cache: a header of fixed size, and the body. The header has the body's
/// digest, since nothing is synced and a power cut may leave any part of a file unwritten.
namespace devbox::proxy::cache {

class EntryWriter {
 public:
  EntryWriter(sys::Descriptor file, const Head& reply);

  /// False if the disk takes no more.
  bool add(std::string_view bytes);
  std::uint64_t size() const { return size_; }
  /// The complete file. Empty on failure, and if the body lacks a `digest` that is given.
  sys::Descriptor finish(std::string_view digest);

 private:
  sys::Descriptor file_;
  Fields fields_;
  sys::Sha256 hash_;
  std::uint64_t size_ = 0;
};

class EntryReader {
 public:
  /// `file` must outlive it.
  explicit EntryReader(int file);

  Head& reply() { return reply_; }
  bool at_end() const { return left_ == 0; }
  /// The next piece of the body, which lives until the next call. Nothing if the file is damaged,
  /// which is known before the last piece is given.
  std::optional<std::string_view> read();

 private:
  int file_;
  Head reply_{.status = 200, .phrase = "OK", .has_body = true};
  std::string digest_;
  sys::Sha256 hash_;
  std::uint64_t left_ = 0;
  std::string piece_;
};

}  // namespace devbox::proxy::cache
